#include "autograd/elementary_formulas.h"

#include <limits>

#include "autograd/formulas.h"

namespace rushlight::autograd {
namespace {

/// `x` as the forward kernel saw it. A 0-d tensor keeps any more digits that it has.
Tensor promoted_like(const Tensor& result, const Tensor& x) {
  return x.to(promote_types(x.dtype(), result.dtype()));
}

/// Without a tensor of exponents, `pow` has its cheap cases.
Tensor power_backward_base(const Tensor& gradient, const Tensor& base, double exponent) {
  if (exponent == 0 || exponent == 1) return scaled(gradient, exponent);
  return gradient * exponent * (exponent == 2 ? base : base.pow(exponent - 1)).conj();
}

}  // namespace

Tensor logistic_backward(const Tensor& gradient, const Tensor& x, int rate) {
  if (!x.is_complex()) return _logistic_backward(gradient, x, rate);
  const Tensor scaled_x = x.conj() * rate;
  return gradient * (rate * rate) * scaled_x.sigmoid() * (-scaled_x).sigmoid();
}

Tensor logit_backward(const Tensor& gradient, const Tensor& x, std::optional<double> eps) {
  using Limits = std::numeric_limits<double>;
  const bool clamps = eps && *eps >= 0;
  const double margin = clamps ? *eps : 0;
  const Tensor rest = 1 - x;
  return gradient / (x * rest).masked_fill((x < margin) | (rest < margin),
                                           clamps ? Limits::infinity() : Limits::quiet_NaN());
}

Tensor power_backward_base(const Tensor& gradient, const Tensor& base, const Tensor& exponent) {
  const Tensor x = promoted_like(gradient, base);
  if (exponent.dim() == 0 && exponent.is_cpu() && !exponent.requires_grad()) {
    const std::complex<double> number = exponent.item().toComplexDouble();
    if (number.imag() == 0) return power_backward_base(gradient, x, number.real());
  }
  // x^0 is flat also where x^-1 is not finite.
  const Tensor y = promoted_like(gradient, exponent);
  const Tensor flat = (y == 0) & x.detach().reciprocal().isfinite().logical_not();
  return gradient * (y * x.pow(where(flat, y, y - 1))).conj();
}

Tensor power_backward_exponent(const Tensor& gradient, const Tensor& base, const Tensor& exponent,
                               const Tensor& power) {
  // As in PyTorch, 0^y counts as flat at y = 0 too.
  const Tensor flat = (base == 0) & ((exponent.is_complex() ? exponent.real() : exponent) >= 0);
  return gradient * (power * where(flat, 1, promoted_like(gradient, base)).log()).conj();
}

Tensor over_length(const Tensor& numerator, const Tensor& x, const Tensor& y) {
  const Tensor length = hypot(x, y);
  return numerator / length.masked_fill(length == 0, 1);
}

}  // namespace rushlight::autograd
