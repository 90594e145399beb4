#pragma once

// Arithmetic on sizes and strides.

#include <bitset>
#include <cstdint>

#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Some of a tensor's dimensions.
using DimSet = std::bitset<kMaxRank>;

/// Turns a dimension that may count from the end into one from 0. As in PyTorch, a 0-d tensor
/// accepts 0 and -1.
std::int64_t wrap_dim(std::int64_t dim, std::int64_t rank);
/// Throws if a dimension appears twice.
DimSet wrap_dims(IntArrayRef dims, std::int64_t rank);

/// What a reduction over `dims` removes. As in PyTorch, an empty list means all, as none does.
DimSet reduced_dims(OptionalIntArrayRef dims, std::int64_t rank);

/// The product of the sizes. Throws if one is negative, if there are too many, or if the product of
/// those that are not zero overflows, so no stride or partial count derived from them can.
std::int64_t checked_numel(IntArrayRef sizes);

/// The bytes of storage that a tensor reaches. Throws if strides or offset are negative or that
/// count overflows.
std::int64_t checked_storage_bytes(IntArrayRef sizes, IntArrayRef strides, std::int64_t offset,
                                   ScalarType dtype);

DimVector contiguous_strides(IntArrayRef sizes);
/// The strides of a tensor without gaps whose dimensions, innermost first, are `order`.
DimVector dense_strides(IntArrayRef sizes, IntArrayRef order);
/// The dimensions by rising stride; among equals, the later dimension first.
DimVector innermost_first(IntArrayRef strides);

/// Whether the two give every element of a tensor of `sizes` the same offset.
bool equivalent_strides(IntArrayRef sizes, IntArrayRef first, IntArrayRef second);
/// Whether the elements fill a run of memory, each place once, in any order.
bool is_dense(const Tensor& tensor);
/// Dense strides for `shape` that follow the order in memory of tensors that broadcast to it. Where
/// they disagree, the earlier one decides.
DimVector strides_following(IntArrayRef shape, ArrayRef<const Tensor*> tensors);
/// The strides of a copy that keeps the order in which `tensor` lies in memory.
DimVector strides_like(const Tensor& tensor);

/// Widens `shape` so that `other` broadcasts to it. Returns false if they conflict.
[[nodiscard]] bool broadcast_into(DimVector& shape, IntArrayRef other);
bool broadcasts_to(IntArrayRef sizes, IntArrayRef shape);

/// The stride of `tensor` along dimension `dim` of a shape of `rank` that it broadcasts to.
inline std::int64_t broadcast_stride(const Tensor& tensor, std::int64_t rank, std::int64_t dim) {
  const std::int64_t own = dim - (rank - tensor.dim());
  return own < 0 || tensor.sizes()[own] == 1 ? 0 : tensor.strides()[own];
}

}  // namespace rushlight
