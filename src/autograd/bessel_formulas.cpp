#include "autograd/bessel_formulas.h"

#include <limits>

#include "autograd/special_formulas.h"

namespace rushlight::autograd {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kRootOfTwoPi = std::numbers::sqrt2 / std::numbers::inv_sqrtpi;

/// I1(x) / x for the sign 1 and J1(x) / x for -1, up to |x| = 2. The quotient itself has no value
/// at zero, and its derivatives cancel near there.
Tensor order_one_over_argument(const Tensor& x, int sign) {
  return _hypergeometric_0f1(x.square() * (0.25 * sign), 2) * 0.5;
}

/// `series` up to |x| = 2, and `quotient` beyond.
Tensor around_zero(const Tensor& x, Piece series, Piece quotient) {
  return piecewise(x, x.abs() > 2, 2, series, quotient);
}

/// The `difference` of two scaled functions that tend to one another. From where that would lose
/// over 5 bits it is factor * x^(-3/2) * 2F0(3/2, 1/2; ; sign / (2 x)).
Tensor gap_between_orders(const Tensor& x, Piece difference, double factor, int sign) {
  const auto far = [&](const Tensor& y) {
    return _hypergeometric_2f0(0.5 * sign / y, 1.5, 0.5) * y.pow(-1.5) * factor;
  };
  const double border = x.dtype() == kDouble ? 20 : 10;
  return piecewise(x, x > border, border, difference, far);
}

/// i0e(|x|) - i1e(|x|).
Tensor scaled_i_gap(const Tensor& x) {
  const auto difference = [](const Tensor& y) { return special::i0e(y) - special::i1e(y); };
  return gap_between_orders(x.abs(), difference, 0.5 / kRootOfTwoPi, 1);
}

/// The scaled K1(x) - K0(x), which is NaN at the pole.
Tensor scaled_k_gap(const Tensor& x) {
  const auto difference = [](const Tensor& y) {
    return special::scaled_modified_bessel_k1(y) - special::scaled_modified_bessel_k0(y);
  };
  return gap_between_orders(x, difference, 0.25 * kRootOfTwoPi, -1);
}

}  // namespace

Tensor j1_slope(const Tensor& input) {
  const Tensor x = widened(input);
  const auto series = [](const Tensor& y) { return order_one_over_argument(y, -1); };
  const auto quotient = [](const Tensor& y) { return special::bessel_j1(y) / y; };
  return special::bessel_j0(x) - around_zero(x, series, quotient);
}

Tensor y1_slope(const Tensor& input) {
  const Tensor x = widened(input);
  return (special::bessel_y0(x) - special::bessel_y1(x) / x).masked_fill(x == 0, kInfinity);
}

Tensor spherical_j0_slope(const Tensor& input) {
  const auto series = [](const Tensor& y) {
    return _hypergeometric_0f1(y.square() * -0.25, 2.5) * y / -3;
  };
  const auto quotient = [](const Tensor& y) {
    return ((y.cos() - special::spherical_bessel_j0(y)) / y).masked_fill(y.isinf(), 0);
  };
  return around_zero(widened(input), series, quotient);
}

Tensor i1_slope(const Tensor& input) {
  const auto series = [](const Tensor& y) { return y.i0() - order_one_over_argument(y, 1); };
  // Both terms overflow before their difference does. That has overflowed long before 1000.
  const auto quotient = [](const Tensor& y) {
    const Tensor size = y.abs().clamp_max(1000);
    const Tensor root = (size * 0.5).exp();
    return (special::i0e(size) - special::i1e(size) / size) * root * root;
  };
  return around_zero(widened(input), series, quotient);
}

Tensor i0e_slope(const Tensor& input) {
  const Tensor x = widened(input);
  return scaled_i_gap(x) * -x.detach().sign();
}

Tensor i1e_slope(const Tensor& input) {
  const Tensor x = widened(input);
  const auto series = [](const Tensor& y) {
    return order_one_over_argument(y, 1) * (-y.abs()).exp();
  };
  const auto quotient = [](const Tensor& y) { return special::i1e(y) / y; };
  return scaled_i_gap(x) - around_zero(x, series, quotient);
}

Tensor k1_slope(const Tensor& input) {
  const Tensor x = widened(input);
  return -special::modified_bessel_k0(x) - special::modified_bessel_k1(x) / x.abs();
}

Tensor scaled_k0_slope(const Tensor& input) {
  return -scaled_k_gap(widened(input)).masked_fill(input == 0, kInfinity);
}

Tensor scaled_k1_slope(const Tensor& input) {
  const Tensor x = widened(input);
  const Tensor value = special::scaled_modified_bessel_k1(x);
  return (scaled_k_gap(x) - value / x).masked_fill(value.isinf(), -kInfinity);
}

}  // namespace rushlight::autograd
