#include "autograd/angles_formulas.h"

#include "core/dtypes.h"

namespace rushlight::autograd {
namespace {

constexpr std::complex<double> kI(0, 1);

/// The Taylor series of the slope of sinc, for |z| up to 1/2.
Tensor sinc_slope_series(const Tensor& z) {
  constexpr double kPiSquared = std::numbers::pi * std::numbers::pi;
  const Tensor square = z.square();
  Tensor sum = ones_like(z);
  for (int k = to_real(z.dtype()) == kDouble ? 10 : 5; k > 0; --k) {
    sum = 1 - square * sum * (kPiSquared / (2 * k * (2 * k + 3)));
  }
  return z * sum * (-kPiSquared / 3);
}

}  // namespace

Tensor plus_one(const Tensor& z) { return z - -1; }

Tensor root_of_one_less_square(const Tensor& z) {
  if (!z.is_complex()) return ((1 - z) * (z + 1)).sqrt();
  return (-(z - 1)).sqrt() * plus_one(z).sqrt();
}

Tensor tan_backward(const Tensor& gradient, const Tensor& z, const Tensor& tangent) {
  // Far from the real axis the square of the tangent rounds to -1.
  return z.is_complex() ? logistic_backward(gradient, z * kI, 2)
                        : gradient * (tangent.square() + 1);
}

Tensor atan_backward(const Tensor& gradient, const Tensor& z) {
  if (z.is_complex()) return gradient / (z + kI).conj() / (z - kI).conj();
  const Tensor length = hypot(z, ones({}, z.options()));
  return gradient / length / length;
}

Tensor asinh_backward(const Tensor& gradient, const Tensor& z) {
  if (!z.is_complex()) return gradient / hypot(z, ones({}, z.options()));
  return gradient / root_of_one_less_square(complex(z.imag(), z.real()));
}

Tensor angle_backward(const Tensor& gradient, const Tensor& z) {
  if (!z.is_complex()) return zeros_like(gradient);
  const Tensor origin = z == 0;
  return gradient.masked_fill(origin, 0) * kI / z.masked_fill(origin, 1).conj();
}

Tensor sinc_slope(const Tensor& z, const Tensor& value) {
  // (cos(pi z) - sinc(z)) / z cancels near zero. The cosine comes from sinc, which reduces pi z
  // without rounding it.
  const Tensor near = z.detach().abs() < 0.5;
  const Tensor half_sine = (z / 2).sinc() * z * (std::numbers::pi / 2);
  const Tensor far = (1 - 2 * half_sine.square() - value) / z.masked_fill(near, 1);
  return where(near, sinc_slope_series(where(near, z, 0)), far);
}

}  // namespace rushlight::autograd
