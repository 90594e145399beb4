#pragma once

#include "rushlight/tensor.h"

namespace rushlight::autograd {

/// `shape` is that of the input.
Tensor fft_to_half_backward(const Tensor& gradient, IntArrayRef shape, IntArrayRef dims,
                            bool inverse, double scale);
Tensor fft_from_half_backward(const Tensor& gradient, IntArrayRef dims, bool inverse, double scale);

}  // namespace rushlight::autograd
