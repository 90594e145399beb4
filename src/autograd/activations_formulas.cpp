#include "autograd/activations_formulas.h"

#include <numbers>

#include "autograd/elementary_formulas.h"
#include "autograd/formulas.h"
#include "core/fail.h"

namespace rushlight::autograd {
namespace {

constexpr double kPeakDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// `x`, but no further out than where a curvature has vanished, so that its powers stay finite.
Tensor within(const Tensor& x, double limit) { return hardtanh(x, -limit, limit); }

}  // namespace

Tensor leaky_relu_backward_from_result(const Tensor& gradient, const Tensor& result,
                                       const Scalar& slope) {
  if (slope.toDouble() < 0) {
    fail(
        "leaky_relu_ with the negative_slope {} has lost the signs that its gradient needs; "
        "expected leaky_relu, which is not in place",
        slope);
  }
  return _leak(gradient, result, slope);
}

Tensor elu_backward(const Tensor& gradient, const Tensor& x, double alpha, double scale,
                    double rate) {
  return _elu_backward(gradient, x, scale, alpha * scale * rate, rate);
}

Tensor silu_backward(const Tensor& gradient, const Tensor& x) {
  if (!x.is_complex()) return _silu_backward(gradient, x);
  return gradient * (x.sigmoid() * (1 + x * (-x).sigmoid())).conj();
}

Tensor glu_backward(const Tensor& gradient, const Tensor& x, std::int64_t dim) {
  const std::int64_t half = x.size(dim) / 2;
  const Tensor gates = x.narrow(dim, half, half);
  return cat({_times_sigmoid(gradient, gates, 1, kNoLimit),
              logistic_backward(gradient * x.narrow(dim, 0, half), gates, 1)},
             dim);
}

Tensor softsign_backward(const Tensor& gradient, const Tensor& x) {
  const Tensor sum = x.abs() + 1;
  if (!x.is_complex()) return gradient / sum / sum;
  return (gradient - x.sgn() * (gradient.conj() * x / sum).real()) / sum;
}

Tensor gelu_exact_curvature(const Tensor& x) {
  const Tensor square = within(x, 40).square();
  return (square * -0.5).exp() * (2 - square) * kPeakDensity;
}

Tensor gelu_tanh_curvature(const Tensor& x) {
  constexpr double kLinear = 4 * kPeakDensity;
  constexpr double kCubic = 0.044715 * kLinear;
  const Tensor near = within(x, 22);
  const Tensor cubic = near.square() * kCubic;
  const Tensor gate = near * (cubic + kLinear);
  const Tensor rate = cubic * 3 + kLinear;
  const Tensor bend = (cubic * 12 + 2 * kLinear) / rate - near * rate * (gate / 2).tanh();
  return logistic_backward(bend, gate, 1) * rate;
}

Tensor silu_curvature(const Tensor& x) { return logistic_backward(2 - x * (x / 2).tanh(), x, 1); }

Tensor mish_curvature(const Tensor& x) {
  const Tensor ramp = softplus(x, 1, kNoLimit);
  const Tensor share = x.sigmoid();
  return logistic_backward(share * (2 + x * (1 - share * (1 + 2 * ramp.tanh()))), ramp, 2);
}

}  // namespace rushlight::autograd
