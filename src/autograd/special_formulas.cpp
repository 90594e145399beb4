#include "autograd/special_formulas.h"

#include "core/dtypes.h"
#include "core/fail.h"

namespace rushlight::autograd {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

}  // namespace

Tensor piecewise(const Tensor& x, const Tensor& is_far, double border, Piece near, Piece far) {
  return where(is_far, far(where(is_far, x, border)), near(where(is_far, border, x)));
}

Tensor erfcx_slope(const Tensor& x) {
  const auto near = [](const Tensor& y) { return (y * special::erfcx(y) - inv_sqrtpi) * 2; };
  const auto far = [](const Tensor& y) {
    const Tensor w = -y.pow(-2);
    return w * _hypergeometric_2f0(w, 1.5, 1) * inv_sqrtpi;
  };
  // The difference cancels ever more, and from here on the series is accurate.
  const double border = x.dtype() == kDouble ? 6.5 : 4.5;
  return piecewise(widened(x), x > border, border, near, far);
}

Tensor normal_density(const Tensor& x) {
  return (widened(x).square() * -0.5).exp() * (inv_sqrtpi / sqrt2);
}

Tensor log_ndtr_slope(const Tensor& x) {
  const auto right = [](const Tensor& y) { return normal_density(y) / special::ndtr(y); };
  const auto left = [](const Tensor& y) { return sqrt2 * inv_sqrtpi / special::erfcx(y / -sqrt2); };
  return piecewise(widened(x), x < 0, 0, right, left);
}

Tensor ndtri_slope(const Tensor& p) {
  return (special::ndtri(widened(p)).square() * 0.5).exp() * (sqrt2 / inv_sqrtpi);
}

Tensor zeta_backward(const Tensor& gradient, const Tensor& s, const Tensor& q) {
  const Tensor exponent = s.to(compute_dtype(gradient.dtype()));
  return gradient * -exponent * special::zeta(exponent + 1, q.to(exponent.dtype()));
}

Tensor refuse_gradient_of_shape() {
  fail<NotImplementedError>(
      "igamma and igammac have no derivative in input; expected only other to require grad");
}

Tensor refuse_gradient_of_exponent() {
  fail<NotImplementedError>("zeta has no derivative in input; expected only other to require grad");
}

}  // namespace rushlight::autograd
