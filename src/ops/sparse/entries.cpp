#include "ops/sparse/entries.h"

#include "core/fail.h"
#include "generated/norms_parts.h"
#include "generated/sparse_parts.h"
#include "ops/checks.h"
#include "ops/promotion.h"
#include "ops/sparse/structure.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// The logarithm of the softmax over the entries that differ only in their coordinate along `dim`.
Tensor log_softmax_of_lines(const Entries& entries, const Tensor& values, std::int64_t dim) {
  const Tensor others = entries.coordinates.clone();
  others[dim].zero_();
  const Tensor keys = keys_of(others, IntArrayRef(entries.sizes).slice(0, others.size(0)));
  const Tensor lines = std::get<1>(_unique2(keys, /*sorted=*/true, /*return_inverse=*/true));
  const Tensor nothing = zeros(values.sizes(), values.options());
  const Tensor peaks = nothing.index_reduce(0, lines, values.detach(), "amax", false);
  const Tensor shifted = values - peaks.index_select(0, lines);
  return shifted - nothing.index_add(0, lines, shifted.exp()).index_select(0, lines).log();
}

Tensor softmax_of_entries(const Tensor& self, std::int64_t dim, std::optional<ScalarType> dtype,
                          bool takes_log) {
  if (is_strided(self)) fail<NotImplementedError>("input is strided; expected a sparse tensor");
  const ScalarType type = dtype.value_or(self.dtype());
  if (kind_of(type) != NumberKind::Floating) {
    fail<DTypeError>("the result would have dtype {}; expected a real floating one", type);
  }
  check_min_rank({"input", self}, 1);
  dim = wrap_dim(dim, self.dim());
  Entries entries(self);
  const Tensor values = entries.values.to(type).to(compute_dtype(type));
  const Tensor logarithms = entries.is_dense(dim) ? values.log_softmax(entries.value_dim(dim))
                                                  : log_softmax_of_lines(entries, values, dim);
  entries.values = (takes_log ? logarithms : logarithms.exp()).to(type);
  return entries.like(self);
}

}  // namespace

Entries::Entries(const Tensor& sparse) : sizes(sparse.sizes()), is_in_order(true) {
  const Tensor sorted = sparse.to_sparse().coalesce();
  ensure_in_range(sorted);
  coordinates = parts_of(sorted).indices;
  values = sorted.values();
}

Tensor Entries::coo() const {
  checked_numel(sizes);
  return _with_values(assemble_coo(sizes, coordinates, values.detach(), is_in_order), values);
}

Tensor Entries::like(const Tensor& model) const {
  return coordinates.size(0) == 2 ? coo().to_sparse(model.layout()) : coo();
}

Tensor sparse_softmax_composite(const Tensor& self, std::int64_t dim,
                                std::optional<ScalarType> dtype) {
  return softmax_of_entries(self, dim, dtype, /*takes_log=*/false);
}

Tensor sparse_log_softmax_composite(const Tensor& self, std::int64_t dim,
                                    std::optional<ScalarType> dtype) {
  return softmax_of_entries(self, dim, dtype, /*takes_log=*/true);
}

Tensor linalg_vector_norm_sparse(const Tensor& self, const Scalar& ord, OptionalIntArrayRef dim,
                                 bool keepdim, std::optional<ScalarType> dtype) {
  if (std::cmp_less(reduced_dims(dim, self.dim()).count(), self.dim())) {
    fail<NotImplementedError>("dim is {}; expected all dimensions, as input is sparse", *dim);
  }
  Tensor elements = Entries(self).values.flatten();
  // One zero counts as much as any number of them.
  if (elements.numel() < self.numel()) elements = cat({elements, zeros({1}, elements.options())});
  const Tensor length = linalg::vector_norm(elements, ord, std::nullopt, false, dtype);
  return keepdim ? length.view(DimVector(self.dim(), 1)) : length;
}

Tensor sparse_spdiags_composite(const Tensor& diagonals, const Tensor& offsets, IntArrayRef shape,
                                std::optional<Layout> layout) {
  if (shape.size() != 2) fail<ShapeError>("shape is {}; expected 2 sizes", shape);
  checked_numel(shape);
  const Tensor bands = atleast_2d(diagonals);
  const Tensor shifts = atleast_1d(offsets);
  check_rank({"diagonals", bands}, 2);
  check_same_device({"offsets", offsets}, {"diagonals", diagonals});
  if (shifts.dtype() != kLong || shifts.dim() != 1 || shifts.size(0) != bands.size(0)) {
    fail("offsets has shape {} and dtype {}; expected an int64 for each of the {} diagonals",
         offsets.sizes(), offsets.dtype(), bands.size(0));
  }
  if (std::get<0>(_unique2(shifts)).numel() < shifts.numel()) {
    fail("offsets has an element twice; expected different ones");
  }
  const Tensor columns = arange(std::min(bands.size(1), shape[1]), shifts.options());
  const Tensor rows = columns - shifts.unsqueeze(1);
  const Tensor kept = rows.ge(0).logical_and_(rows.lt(shape[0])).nonzero().t();
  const Tensor band = kept[0];
  const Tensor column = kept[1];
  const Entries entries(shape, stack({column - shifts.index_select(0, band), column}),
                        bands.take(band * bands.size(1) + column));
  return entries.coo().to_sparse(layout);
}

}  // namespace rushlight::ops
