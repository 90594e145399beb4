#pragma once

#include "rushlight/tensor.h"

namespace rushlight::autograd {

Tensor masked_select_backward(const Tensor& gradient, IntArrayRef shape, const Tensor& mask);

/// The gradient of the source, which has that shape.
Tensor masked_scatter_backward(const Tensor& gradient, const Tensor& mask, IntArrayRef shape);

}  // namespace rushlight::autograd
