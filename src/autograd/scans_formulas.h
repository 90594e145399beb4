#pragma once

#include <cstdint>
#include <tuple>

#include "rushlight/tensor.h"

namespace rushlight::autograd {

Tensor cumprod_backward(const Tensor& gradient, const Tensor& x, std::int64_t dim);
Tensor running_extreme_backward(const Tensor& gradient, const Tensor& indices, std::int64_t dim);
Tensor logcumsumexp_backward(const Tensor& gradient, const Tensor& x, const Tensor& result,
                             std::int64_t dim);

/// The gradients of the factors and the terms, given that of the fraction.
std::tuple<Tensor, Tensor> recurrence_backward(const Tensor& gradient, const Tensor& factors,
                                               const Tensor& fraction, const Tensor& exponent,
                                               std::int64_t dim, bool from_end);

}  // namespace rushlight::autograd
