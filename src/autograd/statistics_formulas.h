#pragma once

#include "autograd/reductions_formulas.h"

namespace rushlight::autograd {

Tensor var_backward(const Tensor& gradient, const Tensor& x, OptionalIntArrayRef dims,
                    const std::optional<Scalar>& correction);
/// It is zero where all terms are equal.
Tensor std_backward(const Tensor& gradient, const Tensor& x, OptionalIntArrayRef dims,
                    const std::optional<Scalar>& correction);

}  // namespace rushlight::autograd
