#pragma once

#include <algorithm>

#include "core/tensor_impl.h"
#include "core/tensors.h"

namespace rushlight::ops {

/// A tensor on the storage of `self` that is recorded as a view of it. The caller vouches that it
/// stays inside the storage.
inline Tensor make_view(const Tensor& self, IntArrayRef sizes, IntArrayRef strides,
                        std::int64_t offset) {
  Tensor view = restride(self, sizes, strides, offset);
  TensorImpl::of(view).set_base(self);
  return view;
}

inline Tensor make_view(const Tensor& self, IntArrayRef sizes, IntArrayRef strides) {
  return make_view(self, sizes, strides, self.storage_offset());
}

/// The product of a stride and a count. It can overflow only if the result is never stepped by, in
/// a dimension of size 1 or an empty tensor, and then any stride will do.
inline std::int64_t scale_stride(std::int64_t stride, std::int64_t count) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(stride, count, &product) ? 0 : product;
}

/// A slice's bound as Python reads it: counted from the end if negative, and clamped.
inline std::int64_t clamp_bound(std::int64_t bound, std::int64_t size) {
  return std::clamp<std::int64_t>(bound < 0 ? bound + size : bound, 0, size);
}

/// The storage offset `count` steps along `dim`. It can overflow only for an empty view, which no
/// offset matters to.
inline std::int64_t offset_at(const Tensor& self, std::int64_t dim, std::int64_t count) {
  std::int64_t offset = scale_stride(self.strides()[dim], count);
  return __builtin_add_overflow(offset, self.storage_offset(), &offset) ? 0 : offset;
}

/// `wrap_dim` for a dimension to index, which a 0-d tensor does not have.
std::int64_t wrap_indexed_dim(const Tensor& self, std::int64_t dim);

}  // namespace rushlight::ops
