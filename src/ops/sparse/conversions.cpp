// Copies of sparse tensors, in their own layout or another.

#include <algorithm>

#include "core/changing.h"
#include "core/fail.h"
#include "core/modes.h"
#include "core/tensor_impl.h"
#include "generated/copies_parts.h"
#include "generated/sparse_parts.h"
#include "generated/views_parts.h"
#include "ops/sparse/invariants.h"
#include "ops/sparse/structure.h"
#include "ops/sparse/values.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// The slices along the first `count` dimensions that are not all zero.
Tensor find_nonzero(const Tensor& dense, std::int64_t count) {
  const Tensor is_used = count == dense.dim() ? dense : dense.ne(0).flatten(count).any(-1);
  const Tensor coordinates = alias(is_used.nonzero().t().contiguous());
  DimVector shape = {checked_numel(dense.sizes().slice(0, count))};
  shape.append(dense.sizes().slice(count, dense.dim() - count));
  const Tensor keys = keys_of(coordinates, dense.sizes().slice(0, count));
  return assemble_coo(dense.sizes(), coordinates, dense.reshape(shape).index_select(0, keys),
                      /*is_coalesced=*/true);
}

void check_no_memory_format(std::optional<MemoryFormat> memory_format) {
  if (memory_format.value_or(MemoryFormat::Preserve) != MemoryFormat::Preserve) {
    fail("memory_format is given for a sparse tensor, which has no strides; expected none");
  }
}

/// A copy with indices of its own.
Tensor copy_to(const Tensor& self, Device device, ScalarType dtype) {
  const SparseParts& parts = parts_of(self);
  bool is_valid = is_checked(parts);
  // Beside a transfer the check costs little, and it lets vendors' kernels have the matrix.
  if (!is_valid && device != self.device()) {
    check_indices_in_range(self);
    is_valid = true;
  }
  const auto copied = [device](const Tensor& part, std::optional<ScalarType> type) {
    return part.defined() ? part.to(device, type, /*non_blocking=*/false, /*copy=*/true) : part;
  };
  return (is_valid ? assemble_checked : assemble)(
      self.layout(), self.sizes(),
      {copied(parts.starts, {}), copied(parts.indices, {}), copied(parts.values, dtype),
       is_in_order(parts)});
}

}  // namespace

Tensor coalesce_primitive(const Tensor& self) {
  return self.is_coalesced() && is_in_order(parts_of(self))
             ? self
             : with_gradient_needs_of(coalesced(self), self);
}

Tensor to_sparse_dims_composite(const Tensor& self, std::int64_t sparse_dim) {
  const std::int64_t least = std::min<std::int64_t>(self.dim(), 1);
  if (sparse_dim < least || sparse_dim > self.dim()) {
    fail("sparse_dim is {}; expected {} to {} for shape {}", sparse_dim, least, self.dim(),
         self.sizes());
  }
  return self.to_sparse(kSparse, std::nullopt, self.dim() - sparse_dim);
}

Tensor to_sparse_primitive(const Tensor& self, std::optional<Layout> layout,
                           OptionalIntArrayRef blocksize, std::optional<std::int64_t> dense_dim) {
  const Layout target = layout.value_or(kSparse);
  if (target == kStrided) fail("layout is strided; expected a sparse one");
  if (blocksize) fail("blocksize is {}; expected none, as {} has no blocks", *blocksize, target);
  if (is_strided(self)) {
    if (dense_dim.value_or(0) < 0 || dense_dim > self.dim()) {
      fail("dense_dim is {}; expected 0 to {} for shape {}", *dense_dim, self.dim(), self.sizes());
    }
    return in_layout(find_nonzero(self, self.dim() - dense_dim.value_or(0)), target);
  }
  if (dense_dim.value_or(self.dense_dim()) != self.dense_dim()) {
    fail("{} dense dimensions are asked for; expected the {} of input, which is sparse already",
         *dense_dim, self.dense_dim());
  }
  return with_gradient_needs_of(in_layout(self, target), self);
}

Tensor to_sparse_coo_composite(const Tensor& self) { return self.to_sparse(); }

Tensor to_sparse_csr_composite(const Tensor& self, std::optional<std::int64_t> dense_dim) {
  return self.to_sparse(kSparseCsr, std::nullopt, dense_dim);
}

Tensor to_sparse_csc_composite(const Tensor& self, std::optional<std::int64_t> dense_dim) {
  return self.to_sparse(kSparseCsc, std::nullopt, dense_dim);
}

Tensor to_dense_composite(const Tensor& self, std::optional<ScalarType> dtype,
                          std::optional<bool> masked_grad) {
  const Tensor dense =
      is_strided(self) ? self : _spread_entries(masked_grad.value_or(true) ? masked(self) : self);
  return dtype ? dense.to(*dtype) : dense;
}

Tensor spread_entries_primitive(const Tensor& self) {
  // Repeats of a half type are summed in float32 that way.
  const bool sums_first = self.is_floating_point() && !parts_of(self).is_coalesced &&
                          self.element_size() < element_size(kFloat);
  const Tensor coo = sums_first ? coalesced(self) : as_coo(self);
  const SparseParts& parts = parts_of(coo);
  Tensor dense = zeros(self.sizes(), parts.values.options());
  DimVector slices = parts.values.sizes();
  slices[0] = checked_numel(indexed_sizes(coo));
  dense.view(slices).index_add_(0, keys_of(parts.indices, indexed_sizes(coo)), parts.values);
  return dense;
}

Tensor clone_sparse(const Tensor& self, std::optional<MemoryFormat> memory_format) {
  check_no_memory_format(memory_format);
  return with_gradient_needs_of(copy_to(self, self.device(), self.dtype()), self);
}

Tensor to_sparse(const Tensor& self, std::optional<Device> device, std::optional<ScalarType> dtype,
                 bool /*non_blocking*/, bool copy, std::optional<MemoryFormat> memory_format) {
  check_no_memory_format(memory_format);
  const Device place = device ? resolve(*device) : self.device();
  const ScalarType type = dtype.value_or(self.dtype());
  if (copy || place != self.device()) {
    return with_gradient_needs_of(copy_to(self, place, type), self);
  }
  if (type == self.dtype()) return self;
  return with_gradient_needs_of(replace_values(self, parts_of(self).values.to(type)), self);
}

void copy_inplace_sparse(const Tensor& self, const Tensor& other, bool /*non_blocking*/) {
  if (is_strided(self)) {
    self.copy_(_spread_entries(other));
    return;
  }
  if (other.layout() != self.layout()) {
    fail<NotImplementedError>("the values to write have layout {}; expected that of the tensor, {}",
                              other.layout(), self.layout());
  }
  if (other.sizes() != self.sizes()) {
    fail<ShapeError>("the values to write have shape {}; expected that of the tensor, {}",
                     other.sizes(), self.sizes());
  }
  // Tensors that share the values have another history, which a recorded write would not reach.
  const bool is_recorded =
      thread_modes.grad_enabled && (self.requires_grad() || other.requires_grad());
  if (have_same_entries(self, other) && !is_recorded) {
    stored_values(self).copy_(parts_of(other).values);
  } else {
    const Tensor copy = copy_to(other, self.device(), self.dtype());
    const Changing changing(self, detail::Change::Form);
    TensorImpl::of(self).take_elements_of(copy);
  }
}

void zero_inplace_sparse(const Tensor& self) { self.copy_(zeros_like(self)); }

Tensor permute_sparse(const Tensor& self, IntArrayRef dims) {
  if (std::ssize(dims) != self.dim()) {
    fail<ShapeError>("dims is {}; expected each dimension of shape {}", dims, self.sizes());
  }
  wrap_dims(dims, self.dim());
  DimVector order;
  for (const std::int64_t dim : dims) order.push_back(wrap_dim(dim, self.dim()));
  return with_gradient_needs_of(permuted(self, order), self);
}

Tensor transpose_sparse(const Tensor& self, std::int64_t dim0, std::int64_t dim1) {
  const Tensor result = transposed(self, wrap_dim(dim0, self.dim()), wrap_dim(dim1, self.dim()));
  return with_gradient_needs_of(result, self);
}

Tensor conj_sparse(const Tensor& self) {
  if (!self.is_complex()) return self;
  return with_gradient_needs_of(replace_values(self, parts_of(self).values.conj_physical()), self);
}

}  // namespace rushlight::ops
