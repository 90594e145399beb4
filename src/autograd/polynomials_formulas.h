#pragma once

// What the derivatives in ops/polynomials.toml use: the gradients of x. The slope of each
// polynomial is a multiple of a relative whose degree is lower by one.

#include "rushlight/operators.h"

namespace rushlight::autograd {

Tensor first_chebyshev_backward(const Tensor& gradient, const Tensor& x, const Tensor& n,
                                bool shifted);

/// The other three kinds are U(n) + weight * U(n - 1).
Tensor chebyshev_backward(const Tensor& gradient, const Tensor& x, const Tensor& n, bool shifted,
                          int weight);

/// That of `_gegenbauer` with the same arguments.
Tensor gegenbauer_backward(const Tensor& gradient, const Tensor& x, const Tensor& n, double order,
                           bool shifted, double weight);

Tensor laguerre_backward(const Tensor& gradient, const Tensor& x, const Tensor& n, double alpha);

/// gradient * n * polynomial(x, n - 1).
Tensor hermite_backward(const Tensor& gradient, const Tensor& x, const Tensor& n,
                        Tensor (*polynomial)(const Operand&, const Operand&));

}  // namespace rushlight::autograd
