// Sums and element-wise products of sparse tensors. An element that is not stored counts as a zero
// that even an infinite or NaN factor leaves zero.

#include "core/call.h"
#include "core/fail.h"
#include "generated/arithmetic_parts.h"
#include "generated/elementary_parts.h"
#include "generated/reductions_parts.h"
#include "generated/sparse_parts.h"
#include "ops/operands.h"
#include "ops/promotion.h"
#include "ops/sparse/structure.h"
#include "ops/sparse/values.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Addition = Tensor (*)(const Operand&, const Operand&, const Scalar&);

bool is_sparse_tensor(const Operand& operand) {
  return operand.is_tensor() && !is_strided(operand.tensor());
}

bool is_one_number(const Operand& operand) {
  return !operand.is_tensor() || (is_strided(operand.tensor()) && operand.tensor().dim() == 0);
}

void check_alike(const Tensor& self, const Tensor& other) {
  check_same_device({"other", other}, {"input", self});
  if (other.sizes() != self.sizes() || other.dense_dim() != self.dense_dim()) {
    fail<ShapeError>(
        "other has shape {} and {} dense dimensions; expected those of input, {} and {}, as sparse "
        "tensors do not broadcast",
        other.sizes(), other.dense_dim(), self.sizes(), self.dense_dim());
  }
}

Tensor add_entries(const Tensor& self, const Tensor& other, const Scalar& alpha, Addition join) {
  check_alike(self, other);
  if (have_same_entries(self, other)) {
    return replace_values(self, join(parts_of(self).values, parts_of(other).values, alpha));
  }
  const ScalarType dtype = promote_types(self.dtype(), other.dtype());
  const Tensor first = as_coo(self);
  const Tensor second = as_coo(other);
  const Tensor added =
      join(zeros({}, TensorOptions(dtype).device(kCPU)), parts_of(second).values.to(dtype), alpha);
  const Tensor both =
      assemble_coo(self.sizes(), cat({parts_of(first).indices, parts_of(second).indices}, 1),
                   cat({parts_of(first).values.to(dtype), added}), /*is_coalesced=*/false);
  return in_layout_of(self, coalesced(both));
}

Tensor add_operands(const Operand& self, const Operand& other, const Scalar& alpha, Addition join) {
  if (!self.is_tensor() || !other.is_tensor()) {
    fail<NotImplementedError>(
        "a number and a sparse tensor have a dense result; expected a strided tensor, as "
        "to_dense() gives");
  }
  const Tensor& first = self.tensor();
  const Tensor& second = other.tensor();
  if (is_strided(first) || is_strided(second)) {
    return join(first.to_dense(std::nullopt, false), second.to_dense(std::nullopt, false), alpha);
  }
  return with_gradient_needs_of(add_entries(first, second, alpha, join), {first, second});
}

/// The products where both have entries.
Tensor multiply_entries(const Tensor& self, const Tensor& other) {
  check_alike(self, other);
  if (have_same_entries(self, other) && is_in_order(parts_of(self))) {
    return replace_values(self, parts_of(self).values * parts_of(other).values);
  }
  const Tensor first = coalesced(self);
  const Tensor second = coalesced(other);
  const SparseParts& parts = parts_of(first);
  Tensor kept = empty({0}, parts.indices.options());
  Tensor partners = kept;
  if (second._nnz() > 0) {
    const auto [positions, found] = find_entries(first, second);
    kept = found.nonzero().view({-1});
    partners = positions.index_select(0, kept);
  }
  const Tensor products =
      parts.values.index_select(0, kept) * parts_of(second).values.index_select(0, partners);
  return in_layout_of(self, assemble_coo(self.sizes(), parts.indices.index_select(1, kept),
                                         products, /*is_coalesced=*/true));
}

/// Repeated entries add up in their own dtype, where bools saturate and integers wrap. Real numbers
/// are linear enough to be left apart.
Tensor with_exact_repeats(const Tensor& self) {
  const bool may_differ = self.is_sparse() && kind_of(self.dtype()) <= NumberKind::Integer;
  return may_differ ? coalesced(self) : self;
}

Tensor scale(const Tensor& sparse, const Operand& factor) {
  const Tensor self = with_exact_repeats(sparse);
  const Tensor& values = parts_of(self).values;
  if (is_one_number(factor)) return replace_values(self, values * factor);
  const Tensor& dense = factor.tensor();
  check_same_device({"the dense factor", dense}, {"the sparse one", self});
  check_broadcasts_to({"the dense factor", dense}, self.sizes());
  return replace_values(self, values * _values_at(dense.expand(self.sizes()), self));
}

/// The coordinates of a sum over some of the sparse dimensions.
Tensor kept_coordinates(const Tensor& coordinates, const DimSet& reduced, bool keepdim) {
  std::vector<Tensor> rows;
  for (std::int64_t dim = 0; dim < coordinates.size(0); ++dim) {
    if (!reduced[dim]) rows.push_back(coordinates[dim]);
    if (reduced[dim] && keepdim) rows.push_back(zeros_like(coordinates[dim]));
  }
  return rows.empty() ? coordinates : stack(rows);
}

}  // namespace

Tensor add_sparse(const Operand& self, const Operand& other, const Scalar& alpha) {
  return add_operands(self, other, alpha, add);
}

Tensor sub_sparse(const Operand& self, const Operand& other, const Scalar& alpha) {
  return add_operands(self, other, alpha, sub);
}

Tensor neg_sparse(const Tensor& self) {
  return with_gradient_needs_of(replace_values(self, -parts_of(self).values), self);
}

Tensor mul_sparse(const Operand& self, const Operand& other) {
  if (!is_sparse_tensor(self)) return mul_sparse(other, self);
  std::vector<Tensor> inputs = tensors_in(other).vec();
  inputs.push_back(self.tensor());
  return with_gradient_needs_of(is_sparse_tensor(other)
                                    ? multiply_entries(self.tensor(), other.tensor())
                                    : scale(self.tensor(), other),
                                inputs);
}

Tensor div_sparse(const Operand& self, const Operand& other) {
  if (!is_one_number(other)) {
    fail<NotImplementedError>(
        "other has shape {} and layout {}; expected a number or a strided 0-d tensor, as a tensor "
        "is sparse",
        other.tensor().sizes(), other.tensor().layout());
  }
  const Tensor entries = with_exact_repeats(self.tensor());
  std::vector<Tensor> inputs = tensors_in(other).vec();
  inputs.push_back(self.tensor());
  return with_gradient_needs_of(replace_values(entries, parts_of(entries).values / other), inputs);
}

Tensor div_backward_sparse(const Tensor& factor, const Tensor& dividend, const Tensor& divisor) {
  return -(factor * (dividend / divisor) / divisor);
}

Tensor pow_sparse(const Operand& self, const Operand& exponent) {
  const bool keeps_zero = !exponent.is_tensor() &&
                          exponent.scalar().kind() != NumberKind::Complex &&
                          exponent.scalar().toDouble() > 0;
  if (!keeps_zero) {
    fail<NotImplementedError>(
        "a tensor is sparse, and the exponent is not a positive number; expected strided tensors, "
        "as to_dense() gives");
  }
  return map_values(self.tensor(), [&](const Tensor& values) { return pow(values, exponent); });
}

Tensor sum_entries_primitive(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                             std::optional<ScalarType> dtype) {
  const DimSet reduced = reduced_dims(dim, self.dim());
  const bool is_whole = kind_of(self.dtype()) <= NumberKind::Integer;
  const ScalarType type = dtype.value_or(is_whole ? kLong : self.dtype());
  const Tensor coo = as_coo(with_exact_repeats(self));
  const std::int64_t count = coo.sparse_dim();

  DimVector shape;
  DimVector value_dims;
  bool keeps_sparse_dim = false;
  for (std::int64_t d = 0; d < self.dim(); ++d) {
    if (!reduced[d] || keepdim) shape.push_back(reduced[d] ? 1 : self.size(d));
    if (reduced[d] && d >= count) value_dims.push_back(d - count + 1);
    keeps_sparse_dim |= d < count && (!reduced[d] || keepdim);
  }
  const Tensor& values = parts_of(coo).values;
  if (!keeps_sparse_dim) {
    value_dims.push_back(0);
    return alias(values.sum(value_dims, keepdim, type).view(shape));
  }
  const Tensor terms = value_dims.empty() ? values.to(type, false, /*copy=*/true)
                                          : values.sum(value_dims, keepdim, type);
  const Tensor sums = coalesced(
      assemble_coo(shape, kept_coordinates(parts_of(coo).indices, reduced, keepdim), terms, false));
  // The matrices of a batch might differ in their numbers of entries.
  return with_gradient_needs_of(keepdim && count == 2 ? in_layout_of(self, sums) : sums, self);
}

Tensor sum_sparse(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                  std::optional<ScalarType> dtype) {
  // The gradient is broadcast, and must be masked before it is added to a sparse one.
  return _sum_entries(needs_only_stored_gradient(self) ? masked(self) : self, dim, keepdim, dtype);
}

Tensor sparse_sum_composite(const Tensor& self, OptionalIntArrayRef dim,
                            std::optional<ScalarType> dtype) {
  if (is_strided(self)) fail("input is strided; expected a sparse tensor");
  return _sum_entries(masked(self), dim, /*keepdim=*/false, dtype);
}

}  // namespace rushlight::ops
