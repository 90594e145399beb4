#pragma once

// The gradients of ops/lu.toml.

#include <tuple>

#include "rushlight/operators.h"

namespace rushlight::autograd {

Tensor lu_factor_backward(const Tensor& gradient, const Tensor& LU, const Tensor& pivots);

/// The gradients of A and B.
std::tuple<Tensor, Tensor> solve_backward(const Tensor& gradient, const Tensor& A, const Tensor& X,
                                          bool left, bool wants_A);

Tensor det_backward(const Tensor& gradient, const Tensor& A);
Tensor slogdet_backward(const Tensor& of_sign, const Tensor& of_logarithm, const Tensor& A,
                        const Tensor& sign);

}  // namespace rushlight::autograd
