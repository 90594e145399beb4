#pragma once

// Golub and Pereyra, "The differentiation of pseudo-inverses and nonlinear least squares problems
// whose variables separate" (1973). Both formulas hold at any rank, as long as it stays the same.

#include "autograd/formulas.h"

namespace rushlight::autograd {

Tensor pinv_backward(const Tensor& gradient, const Tensor& A, const Tensor& inverse);

/// The gradients of A and B, for X = inverse @ B.
std::tuple<Tensor, Tensor> lstsq_backward(const Tensor& gradient, const Tensor& A, const Tensor& B,
                                          const Tensor& X, const Tensor& inverse, bool wants_A);

/// By QR, which unlike `linalg::pinv` drops nothing when columns differ in scale.
Tensor full_rank_pinv(const Tensor& A);

}  // namespace rushlight::autograd
