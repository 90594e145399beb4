#pragma once

// What the derivatives in ops/special.toml use.

#include <numbers>

#include "rushlight/operators.h"

namespace rushlight::autograd {

Tensor i1_slope(const Tensor& x, const Tensor& value);

/// Throws: as in PyTorch, the incomplete gamma functions have no derivative in their shape.
Tensor refuse_gradient_of_shape();

}  // namespace rushlight::autograd
