#pragma once

#include <tuple>

#include "autograd/memory_layout.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

inline Tensor values_at_backward(const Tensor& gradient, const Tensor& pattern,
                                 const MemoryLayout& source) {
  const Tensor entries = _with_values(pattern, gradient);
  return source.is_strided ? entries.to_dense(std::nullopt, false) : entries;
}

/// The gradients of A, at its entries, and of B.
inline std::tuple<Tensor, Tensor> sparse_solve_backward(const Tensor& gradient, const Tensor& A,
                                                        const Tensor& X, bool wants_A) {
  const Tensor of_B = _sparse_solve(A.mH(), gradient);
  return {wants_A ? _sampled_like(A, -of_B, X.conj()) : Tensor(), of_B};
}

}  // namespace rushlight::autograd
