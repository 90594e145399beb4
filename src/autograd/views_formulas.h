#pragma once

#include "rushlight/tensor.h"

namespace rushlight::autograd {

/// `shape` is that of the input.
Tensor unfold_backward(const Tensor& gradient, IntArrayRef shape, std::int64_t dim,
                       std::int64_t step);

}  // namespace rushlight::autograd
