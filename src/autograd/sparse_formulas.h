#pragma once

#include <tuple>

#include "rushlight/operators.h"

namespace rushlight::autograd {

/// The gradients of A, at its entries, and of B.
inline std::tuple<Tensor, Tensor> sparse_solve_backward(const Tensor& gradient, const Tensor& A,
                                                        const Tensor& X, bool wants_A) {
  const Tensor of_B = _sparse_solve(A.mH(), gradient);
  return {wants_A ? _sampled_like(A, -of_B, X.conj()) : Tensor(), of_B};
}

}  // namespace rushlight::autograd
