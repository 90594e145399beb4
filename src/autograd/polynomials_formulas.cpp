#include "autograd/polynomials_formulas.h"

#include "core/dtypes.h"

namespace rushlight::autograd {
namespace {

/// The arguments as the forward kernel saw them. A negative degree has the slope of degree zero.
struct Arguments {
  Arguments(const Tensor& gradient, const Tensor& point, const Tensor& degree)
      : x(point.to(compute_dtype(gradient.dtype()))),
        n(degree.detach().to(x.dtype()).trunc().clamp_min(0)) {}

  Tensor x;
  Tensor n;
};

}  // namespace

Tensor first_chebyshev_backward(const Tensor& gradient, const Tensor& x, const Tensor& n,
                                bool shifted) {
  const Arguments at(gradient, x, n);
  return gradient * (shifted ? special::shifted_chebyshev_polynomial_u(at.x, at.n - 1) * (at.n * 2)
                             : special::chebyshev_polynomial_u(at.x, at.n - 1) * at.n);
}

Tensor chebyshev_backward(const Tensor& gradient, const Tensor& x, const Tensor& n, bool shifted,
                          int weight) {
  return gegenbauer_backward(gradient, x, n, 1, shifted, weight);
}

Tensor gegenbauer_backward(const Tensor& gradient, const Tensor& x, const Tensor& n, double order,
                           bool shifted, double weight) {
  const Arguments at(gradient, x, n);
  const double factor = order * (shifted ? 4 : 2);
  return gradient * (_gegenbauer(at.x, at.n - 1, order + 1, shifted, weight) * factor);
}

Tensor laguerre_backward(const Tensor& gradient, const Tensor& x, const Tensor& n, double alpha) {
  const Arguments at(gradient, x, n);
  return gradient * -_associated_laguerre(at.x, at.n - 1, alpha + 1);
}

Tensor hermite_backward(const Tensor& gradient, const Tensor& x, const Tensor& n,
                        Tensor (*polynomial)(const Operand&, const Operand&)) {
  const Arguments at(gradient, x, n);
  return gradient * (polynomial(at.x, at.n - 1) * at.n);
}

}  // namespace rushlight::autograd
