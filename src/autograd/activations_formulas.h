#pragma once

// The derivatives of activation functions that take more than one expression.

#include <cstdint>

#include "core/activations.h"
#include "rushlight/tensor.h"

namespace rushlight::autograd {

Tensor leaky_relu_backward_from_result(const Tensor& gradient, const Tensor& result,
                                       const Scalar& slope);
Tensor elu_backward(const Tensor& gradient, const Tensor& x, double alpha, double scale,
                    double rate);
Tensor silu_backward(const Tensor& gradient, const Tensor& x);
Tensor glu_backward(const Tensor& gradient, const Tensor& x, std::int64_t dim);
Tensor softsign_backward(const Tensor& gradient, const Tensor& x);

// Second derivatives.
Tensor gelu_exact_curvature(const Tensor& x);
Tensor gelu_tanh_curvature(const Tensor& x);
Tensor silu_curvature(const Tensor& x);
Tensor mish_curvature(const Tensor& x);

}  // namespace rushlight::autograd
