#include "autograd/norms_formulas.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace rushlight::autograd {
namespace {

/// The most differences that the gradient of `cdist` holds at a time, unless one row has more.
constexpr std::int64_t kMostDifferences = 1 << 22;

/// The slope of a norm of finite order along each of its terms.
Tensor slope_of(const Tensor& norm, const Tensor& x, double p) {
  if (p == 0) return zeros_like(x);
  if (p == 1) return x.sgn();
  const Tensor is_flat = norm == 0;
  const Tensor divisor = norm.masked_fill(is_flat, 1);
  if (p == 2) return x / divisor;
  const Tensor unmoved = is_flat | (x == 0);
  const Tensor ratio = (x.abs() / divisor).masked_fill(unmoved, 1);
  return (x.sgn() * ratio.pow(p - 1)).masked_fill(unmoved, 0);
}

}  // namespace

Tensor norm_backward(const Tensor& gradient, const Tensor& x, double p, OptionalIntArrayRef dims) {
  if (x.numel() == 0) return zeros_like(x);
  const Tensor wide = widened(x);
  const Tensor factor = with_kept_dims(gradient, x.sizes(), dims);
  if (p == 0 || p == 1) return factor * slope_of({}, wide, p);
  const Tensor sizes = wide.detach().abs();
  const Tensor top = p > 0 ? sizes.amax(dims, true) : sizes.amin(dims, true);
  if (std::isinf(p))
    return wide.sgn() * share_among(gradient, (sizes == top) | sizes.isnan(), dims);
  // Scaling changes no slope, and this keeps the norm in range. It cannot be done for a negative
  // order, where the other terms might overflow.
  const Tensor scaled = p > 0 ? wide / where(top.isfinite() & (top > 0), top, 1) : wide;
  return factor * slope_of(linalg::vector_norm(scaled, p, dims, true), scaled, p);
}

std::tuple<Tensor, Tensor> dist_backward(const Tensor& gradient, const Tensor& x, const Tensor& y,
                                         double p) {
  // Halves cannot overflow, and have the same slopes.
  const Tensor of_x =
      norm_backward(gradient, _difference_over(widened(x), widened(y), 2), p, std::nullopt);
  return {of_x, -of_x};
}

std::tuple<Tensor, Tensor> cdist_backward(const Tensor& gradient, const Tensor& x1,
                                          const Tensor& x2, const Tensor& distances, double p) {
  if (distances.numel() == 0 || x1.size(-1) == 0) return {zeros_like(x1), zeros_like(x2)};
  const std::int64_t rows = x1.size(-2);
  const std::int64_t step =
      std::max<std::int64_t>(kMostDifferences / (distances.numel() / rows) / x1.size(-1), 1);
  const Tensor right = widened(x2).unsqueeze(-3);
  std::vector<Tensor> of_x1;
  Tensor of_x2;
  for (std::int64_t first = 0; first < rows; first += step) {
    const auto piece = [&](const Tensor& x) { return x.slice(-2, first, first + step); };
    const Tensor differences = widened(piece(x1)).unsqueeze(-2) - right;
    const Tensor slopes =
        std::isinf(p) ? differences.sgn() * (differences.abs() == differences.abs().amax(-1, true))
                      : slope_of(piece(distances).unsqueeze(-1), differences, p);
    const Tensor terms = slopes * piece(gradient).unsqueeze(-1);
    of_x1.push_back(terms.sum(-2));
    of_x2 = first == 0 ? -terms.sum(-3) : of_x2 - terms.sum(-3);
  }
  return {cat(of_x1, -2), of_x2};
}

}  // namespace rushlight::autograd
