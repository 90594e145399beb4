#pragma once

// What the derivatives in ops/elementary.toml use.

#include <numbers>
#include <optional>

#include "rushlight/operators.h"

namespace rushlight::autograd {

/// The gradient of `x` in `rate * sigmoid(rate * x)`, which at the rate 2 is that in `tanh(x)`.
Tensor logistic_backward(const Tensor& gradient, const Tensor& x, int rate);

Tensor logit_backward(const Tensor& gradient, const Tensor& x, std::optional<double> eps);

Tensor power_backward_base(const Tensor& gradient, const Tensor& base, const Tensor& exponent);
Tensor power_backward_exponent(const Tensor& gradient, const Tensor& base, const Tensor& exponent,
                               const Tensor& power);

/// `numerator / hypot(x, y)`, for a numerator that is zero where both are.
Tensor over_length(const Tensor& numerator, const Tensor& x, const Tensor& y);

}  // namespace rushlight::autograd
