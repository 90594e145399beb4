#pragma once

// For kernels that count offsets in 32 bits.

#include "core/shapes.h"
#include "gpu/builder/argument.h"

namespace rushlight::gpu {

inline bool fits_words(const Tensor& tensor) {
  return tensor.numel() < kIndexLimit &&
         checked_storage_bytes(tensor.sizes(), tensor.strides(), 0, kUInt8) < kIndexLimit;
}

/// Whether it is a view of few elements that lie far apart, so that a contiguous copy would fit.
inline bool is_too_spread(const Tensor& tensor) {
  return tensor.numel() < kIndexLimit && !fits_words(tensor);
}

}  // namespace rushlight::gpu
