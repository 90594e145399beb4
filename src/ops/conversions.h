#pragma once

// Brings tensors and numbers into the form that a kernel or a check needs.

#include "core/tensors.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// The tensor itself, whatever its strides, or a contiguous copy if it has a lazy flag.
inline Tensor without_lazy_flags(const Tensor& tensor) {
  return has_lazy_flag(tensor) ? plain_contiguous(tensor) : tensor;
}

/// A contiguous tensor without lazy flags, broadcast to that shape: a copy, unless it is that.
Tensor laid_out(const Tensor& tensor, IntArrayRef shape, ScalarType dtype);

inline Tensor laid_out(const Tensor& tensor, ScalarType dtype) {
  return laid_out(tensor, tensor.sizes(), dtype);
}

/// Every real number and 64-bit integer, without rounding.
long double exactly(const Scalar& number);

/// float64 where the device has it, and float32 elsewhere.
ScalarType widest_real(Device device);

}  // namespace rushlight::ops
