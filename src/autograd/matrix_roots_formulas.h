#pragma once

// These go through Lyapunov's equation, which divides by sums of eigenvalues. The derivatives of
// `eigh` and the SVD divide by their differences, and so would fail where values repeat.

#include "autograd/formulas.h"

namespace rushlight::autograd {

Tensor polar_decomposition_backward(const Tensor& grad_U, const Tensor& grad_H, const Tensor& U,
                                    const Tensor& H);

/// The gradients of H and B.
std::tuple<Tensor, Tensor> lyapunov_backward(const Tensor& gradient, const Tensor& H,
                                             const Tensor& X);

}  // namespace rushlight::autograd
