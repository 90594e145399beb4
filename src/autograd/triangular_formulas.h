#pragma once

#include "autograd/formulas.h"

namespace rushlight::autograd {

/// The gradients of A and B.
std::tuple<Tensor, Tensor> solve_triangular_backward(const Tensor& gradient, const Tensor& A,
                                                     const Tensor& X, bool upper, bool left,
                                                     bool unitriangular, bool wants_A);

/// As in PyTorch, the input is taken to be Hermitian, so the gradient has both triangles.
Tensor cholesky_backward(const Tensor& gradient, const Tensor& factor, bool upper);

/// The gradients of B and of the factor. As in PyTorch, the latter is that of a full matrix.
std::tuple<Tensor, Tensor> cholesky_solve_backward(const Tensor& gradient, const Tensor& factor,
                                                   const Tensor& X, bool upper, bool wants_factor);

Tensor cholesky_inverse_backward(const Tensor& gradient, const Tensor& factor,
                                 const Tensor& inverse, bool upper);

}  // namespace rushlight::autograd
