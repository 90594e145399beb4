// Making sparse tensors of their parts, and reading those.

#include <algorithm>

#include "core/fail.h"
#include "generated/factories_parts.h"
#include "generated/sparse_parts.h"
#include "ops/checks.h"
#include "ops/sparse/invariants.h"
#include "ops/sparse/structure.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

void check_layout(const Tensor& self, Layout layout) {
  if (self.layout() != layout) detail::throw_wrong_layout(self.layout(), layout);
}

TensorOptions options_in(Layout layout, const TensorOptions& options) {
  if (options.layout_opt().value_or(layout) != layout) {
    fail("layout is {}; expected {}", options.layout(), layout);
  }
  return options.layout(layout);
}

Tensor taken_values(const Tensor& values, const TensorOptions& options) {
  check_layout(values, kStrided);
  return values.to(options.device_opt(), options.dtype_opt());
}

Tensor taken_indices(const Tensor& indices, ScalarType dtype, const Tensor& values) {
  check_layout(indices, kStrided);
  return alias(plain_contiguous(alias(indices).to(values.device(), dtype)));
}

/// One more than the greatest element of each row.
DimVector extents_of(const Tensor& indices) {
  if (indices.numel() == 0) return DimVector(indices.size(0), 0);
  check_has_data({"without size, the index tensor", indices});
  return IntArrayRef((indices.amax({1}).to(kLong) + 1).clamp_min_(0).to_vector<std::int64_t>());
}

/// The given size, which must have the rank of `known` and its sizes but for `free` from `first`.
DimVector checked_size(IntArrayRef size, DimVector known, std::int64_t first, std::int64_t free) {
  checked_numel(size);
  if (size.size() != known.size()) {
    fail<ShapeError>("size is {}; expected {} dimensions, as indices and values have", size,
                     known.size());
  }
  std::copy_n(size.begin() + first, free, known.begin() + first);
  if (size != known) {
    fail<ShapeError>("size is {}; expected {}, to match indices and values", size, known);
  }
  return known;
}

/// Checks the indices if asked to, and lets the gradient reach the values.
Tensor finish(Layout layout, IntArrayRef sizes, SparseParts parts, bool check_invariants) {
  const Tensor values = parts.values;
  Tensor pattern = assemble(layout, sizes, parts);
  if (check_invariants) {
    check_indices_in_range(pattern);
    if (parts.is_coalesced) check_indices_rise(pattern);
    pattern = assemble_checked(layout, sizes, std::move(parts));
  }
  return _with_values(pattern, values);
}

void check_compressed_parts(Named starts, Named indices, const Tensor& values) {
  check_dtype(starts.name, starts.tensor.dtype(), {kInt, kLong});
  if (indices.tensor.numel() > 0) {
    check_dtype(indices.name, indices.tensor.dtype(), {starts.tensor.dtype()});
  }
  check_min_rank(starts, 1);
  const std::int64_t rank = starts.tensor.dim();
  check_rank(indices, rank);
  check_min_rank({"values", values}, rank);
  const IntArrayRef entries = indices.tensor.sizes();
  if (starts.tensor.size(-1) == 0 ||
      starts.tensor.sizes().slice(0, rank - 1) != entries.slice(0, rank - 1)) {
    fail<ShapeError>("{} has shape {}; expected the batch of {}, {}, and at least one element each",
                     starts.name, starts.tensor.sizes(), indices.name, entries.slice(0, rank - 1));
  }
  if (values.sizes().slice(0, rank) != entries) {
    fail<ShapeError>("values has shape {}; expected it to begin with that of {}, {}",
                     values.sizes(), indices.name, entries);
  }
}

}  // namespace

Tensor sparse_coo_tensor_composite(const Tensor& indices, const Tensor& values,
                                   OptionalIntArrayRef size, const TensorOptions& options,
                                   bool is_coalesced, bool check_invariants) {
  if (indices.numel() > 0 && kind_of(indices.dtype()) != NumberKind::Integer) {
    fail<DTypeError>("indices has dtype {}; expected integers", indices.dtype());
  }
  check_rank({"indices", indices}, 2);
  if (indices.size(0) > kMaxRank) {
    fail<ShapeError>("indices has shape {}; expected at most {} rows, one for each dimension",
                     indices.sizes(), kMaxRank);
  }
  Tensor stored = taken_values(values, options_in(kSparse, options));
  if (stored.dim() == 0) stored = stored.unsqueeze(0);
  if (stored.size(0) != indices.size(1)) {
    fail<ShapeError>("values has shape {}; expected {} entries, one per column of indices",
                     values.sizes(), indices.size(1));
  }
  const Tensor coordinates = taken_indices(indices, kLong, stored);

  DimVector sizes = size ? DimVector(indices.size(0), 0) : extents_of(coordinates);
  sizes.append(stored.sizes().slice(1, stored.dim() - 1));
  sizes = checked_size(size ? *size : IntArrayRef(sizes), sizes, 0, indices.size(0));
  return finish(kSparse, sizes,
                {.indices = coordinates,
                 .values = stored,
                 .is_coalesced = is_coalesced || stored.size(0) < 2},
                check_invariants);
}

Tensor sparse_coo_tensor_smallest_composite(const Tensor& indices, const Tensor& values,
                                            const TensorOptions& options) {
  return sparse_coo_tensor(indices, values, std::nullopt, options);
}

Tensor sparse_compressed_tensor_composite(const Tensor& compressed_indices,
                                          const Tensor& plain_indices, const Tensor& values,
                                          OptionalIntArrayRef size, const TensorOptions& options,
                                          bool check_invariants) {
  const Layout layout = options.layout();
  if (layout != kSparseCsr && layout != kSparseCsc) {
    fail("layout is {}; expected {} or {}", layout, kSparseCsr, kSparseCsc);
  }
  const bool by_rows = layout == kSparseCsr;
  check_compressed_parts({by_rows ? "crow_indices" : "ccol_indices", compressed_indices},
                         {by_rows ? "col_indices" : "row_indices", plain_indices}, values);
  const Tensor stored = taken_values(values, options);
  const Tensor starts = taken_indices(compressed_indices, compressed_indices.dtype(), stored);
  const Tensor indices = taken_indices(plain_indices, starts.dtype(), stored);

  const std::int64_t row_dim = starts.dim() - 1;
  const std::int64_t plain_dim = by_rows ? row_dim + 1 : row_dim;
  DimVector sizes = starts.sizes().slice(0, row_dim);
  sizes.append({starts.size(-1) - 1, starts.size(-1) - 1});
  sizes.append(stored.sizes().slice(starts.dim(), stored.dim() - starts.dim()));
  if (!size) sizes[plain_dim] = extents_of(indices.view({1, indices.numel()}))[0];
  sizes = checked_size(size ? *size : IntArrayRef(sizes), sizes, plain_dim, 1);
  return finish(layout, sizes, {starts, indices, stored, /*is_coalesced=*/check_invariants},
                check_invariants);
}

Tensor sparse_csr_tensor_composite(const Tensor& crow_indices, const Tensor& col_indices,
                                   const Tensor& values, OptionalIntArrayRef size,
                                   const TensorOptions& options, bool check_invariants) {
  return sparse_compressed_tensor(crow_indices, col_indices, values, size,
                                  options_in(kSparseCsr, options), check_invariants);
}

Tensor sparse_csc_tensor_composite(const Tensor& ccol_indices, const Tensor& row_indices,
                                   const Tensor& values, OptionalIntArrayRef size,
                                   const TensorOptions& options, bool check_invariants) {
  return sparse_compressed_tensor(ccol_indices, row_indices, values, size,
                                  options_in(kSparseCsc, options), check_invariants);
}

Tensor zeros_sparse(IntArrayRef size, const TensorOptions& options) {
  return sparse_zeros(size, 0, options);
}

Tensor empty_sparse(IntArrayRef size, const TensorOptions& options,
                    std::optional<MemoryFormat> /*memory_format*/) {
  return sparse_zeros(size, 0, options);
}

Tensor zeros_like_sparse(const Tensor& self, const TensorOptions& options,
                         std::optional<MemoryFormat> /*memory_format*/) {
  const TensorOptions chosen = TensorOptions(options.dtype_opt().value_or(self.dtype()))
                                   .device(options.device_opt().value_or(self.device()))
                                   .layout(options.layout_opt().value_or(self.layout()));
  if (chosen.layout() == kStrided) return zeros(self.sizes(), chosen);
  return sparse_zeros(self.sizes(), is_strided(self) ? 0 : self.dense_dim(), chosen);
}

Tensor empty_like_sparse(const Tensor& self, const TensorOptions& options,
                         std::optional<MemoryFormat> memory_format) {
  return zeros_like_sparse(self, options, memory_format);
}

Tensor indices_composite(const Tensor& self) {
  if (!self.is_coalesced()) fail("input is uncoalesced; expected the result of its coalesce()");
  return self._indices();
}

Tensor indices_as_stored_composite(const Tensor& self) {
  check_layout(self, kSparse);
  return alias(parts_of(self).indices);
}

Tensor values_composite(const Tensor& self) {
  if (!parts_of(self).is_coalesced && self.is_sparse()) {
    fail("input is uncoalesced; expected the result of its coalesce()");
  }
  return self.requires_grad() ? _values_at(self, self) : stored_values(self);
}

Tensor values_as_stored_composite(const Tensor& self) { return stored_values(self); }

Tensor crow_indices_composite(const Tensor& self) {
  check_layout(self, kSparseCsr);
  return alias(parts_of(self).starts);
}

Tensor col_indices_composite(const Tensor& self) {
  check_layout(self, kSparseCsr);
  return alias(parts_of(self).indices);
}

Tensor ccol_indices_composite(const Tensor& self) {
  check_layout(self, kSparseCsc);
  return alias(parts_of(self).starts);
}

Tensor row_indices_composite(const Tensor& self) {
  check_layout(self, kSparseCsc);
  return alias(parts_of(self).indices);
}

}  // namespace rushlight::ops
