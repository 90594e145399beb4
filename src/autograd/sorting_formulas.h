#pragma once

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight::autograd {

/// The gradient of a tensor of this shape, given that of the elements at distinct `indices` along
/// `dim`. The two may lack that dimension.
Tensor selection_backward(const Tensor& gradient, IntArrayRef shape, std::int64_t dim,
                          const Tensor& indices);

/// The elements that equal the median of all, or are NaN like it, share its gradient.
Tensor median_backward(const Tensor& gradient, const Tensor& x, const Tensor& median);

}  // namespace rushlight::autograd
