#pragma once

#include "autograd/formulas.h"

namespace rushlight::autograd {

[[noreturn]] Tensor refuse_ldl_backward();

/// The gradient of a result that nothing depends on is undefined.
Tensor eig_backward(const Tensor& of_values, const Tensor& of_vectors, const Tensor& values,
                    const Tensor& vectors);

}  // namespace rushlight::autograd
