#pragma once

// What the derivatives in ops/angles.toml use. Those with a branch cut keep the sign of a zero, so
// they give the slope on the side that the function took.

#include "autograd/elementary_formulas.h"

namespace rushlight::autograd {

/// `z + 1`, which keeps an imaginary part of -0.
Tensor plus_one(const Tensor& z);
/// `sqrt(1 - z^2)`, without overflow or cancellation.
Tensor root_of_one_less_square(const Tensor& z);

Tensor tan_backward(const Tensor& gradient, const Tensor& z, const Tensor& tangent);
Tensor atan_backward(const Tensor& gradient, const Tensor& z);
Tensor asinh_backward(const Tensor& gradient, const Tensor& z);
Tensor angle_backward(const Tensor& gradient, const Tensor& z);
Tensor sinc_slope(const Tensor& z, const Tensor& value);

}  // namespace rushlight::autograd
