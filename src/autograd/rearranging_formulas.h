#pragma once

#include "rushlight/tensor.h"

namespace rushlight::autograd {

Tensor roll_backward(const Tensor& gradient, IntArrayRef shifts, IntArrayRef dims);

/// `shape` is that of the input.
Tensor repeat_backward(const Tensor& gradient, IntArrayRef repeats, IntArrayRef shape);

Tensor constant_pad_nd_backward(const Tensor& gradient, IntArrayRef pad);

}  // namespace rushlight::autograd
