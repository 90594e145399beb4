#pragma once

// What the derivatives in ops/special.toml use. A slope is computed from the input alone, in at
// least float32.

#include <numbers>

#include "autograd/reductions_formulas.h"
#include "core/function_ref.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

using Piece = FunctionRef<Tensor(const Tensor&)>;

/// `far(x)` where `is_far`, and `near(x)` elsewhere. In place of the other's elements each gets
/// `border`, where both hold, so that neither puts NaN into a gradient.
Tensor piecewise(const Tensor& x, const Tensor& is_far, double border, Piece near, Piece far);

Tensor erfcx_slope(const Tensor& x);
Tensor normal_density(const Tensor& x);
Tensor log_ndtr_slope(const Tensor& x);
Tensor ndtri_slope(const Tensor& p);

/// The gradient of `q`.
Tensor zeta_backward(const Tensor& gradient, const Tensor& s, const Tensor& q);

/// These throw: as in PyTorch, there are no such derivatives.
Tensor refuse_gradient_of_shape();
Tensor refuse_gradient_of_exponent();

}  // namespace rushlight::autograd
