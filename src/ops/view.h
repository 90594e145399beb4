#pragma once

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

}  // namespace rushlight::ops
