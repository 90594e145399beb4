#include "autograd/norms_formulas.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/small_vector.h"

namespace rushlight::autograd {
namespace {

/// The most differences that the gradient of `cdist` holds at a time, unless one row has more.
constexpr std::int64_t kMostDifferences = 1 << 22;

/// The slope of a norm of finite order along each of its terms.
Tensor slope_of(const Tensor& norm, const Tensor& x, double p) {
  if (p == 0) return zeros_like(x);
  if (p == 1) return x.sgn();
  const Tensor is_flat = norm == 0;
  // Where the norm is zero, so are the slope and its own derivative.
  if (p == 2) return x / norm.masked_fill(is_flat, INFINITY);
  const Tensor divisor = norm.masked_fill(is_flat, 1);
  const Tensor unmoved = is_flat | (x == 0);
  const Tensor ratio = (x.abs() / divisor).masked_fill(unmoved, 1);
  return (x.sgn() * ratio.pow(p - 1)).masked_fill(unmoved, 0);
}

/// A call of `cdist`, with both sets of points in the result's batch shape.
struct Pairs {
  Tensor x1;
  Tensor x2;
  Tensor distances;
  Tensor gradient;
};

std::tuple<Tensor, Tensor> in_pieces(const Pairs& pairs, double p) {
  const std::int64_t step = pairs.x1.is_meta()
                                ? pairs.x1.size(-2)
                                : std::max<std::int64_t>(kMostDifferences / pairs.x2.numel(), 1);
  std::vector<Tensor> of_x1;
  Tensor of_x2;
  for (std::int64_t first = 0; first < pairs.x1.size(-2); first += step) {
    const auto piece = [&](const Tensor& x) { return x.slice(-2, first, first + step); };
    const Tensor differences = piece(pairs.x1).unsqueeze(-2) - pairs.x2.unsqueeze(-3);
    const Tensor slopes =
        std::isinf(p) ? differences.sgn() * (differences.abs() == differences.abs().amax(-1, true))
                      : slope_of(piece(pairs.distances).unsqueeze(-1), differences, p);
    const Tensor terms = slopes * piece(pairs.gradient).unsqueeze(-1);
    of_x1.push_back(terms.sum(-2));
    of_x2 = first == 0 ? -terms.sum(-3) : of_x2 - terms.sum(-3);
  }
  return {cat(of_x1, -2), of_x2};
}

/// Adds the Euclidean terms of the pairs at these positions among the distances.
std::tuple<Tensor, Tensor> add_pairs(const Tensor& of_x1, const Tensor& of_x2, const Pairs& pairs,
                                     const Tensor& positions) {
  const auto rows = [](const Tensor& points) { return points.flatten(0, -2); };
  const std::int64_t count = pairs.x2.size(-2);
  const Tensor first = floor_divide(positions, count);
  const Tensor second = floor_divide(first, pairs.x1.size(-2)) * count + positions % count;
  const Tensor differences =
      rows(pairs.x1).index_select(0, first) - rows(pairs.x2).index_select(0, second);
  const Tensor terms = differences / pairs.distances.take(positions).unsqueeze(1) *
                       pairs.gradient.take(positions).unsqueeze(1);
  return {rows(of_x1).index_add(0, first, terms).view(of_x1.sizes()),
          rows(of_x2).index_add(0, second, -terms).view(of_x2.sizes())};
}

/// Matrix products sum the Euclidean terms, except those that would cancel or leave the range.
std::tuple<Tensor, Tensor> through_products(const Pairs& pairs) {
  constexpr double kModerate = 1e15;
  const Tensor centre = pairs.x2.detach().mean(-2, true);
  const Tensor a = pairs.x1 - centre;
  const Tensor b = pairs.x2 - centre;
  const auto reach = [](const Tensor& points) {
    return linalg::vector_norm(points.detach(), 2, -1, true) / 8 + 1 / kModerate;
  };
  const Tensor is_far =
      (pairs.distances > reach(a) + reach(b).mT()) & (pairs.distances < kModerate);
  const Tensor near = (~is_far & (pairs.distances != 0)).flatten().nonzero().flatten();
  if (near.numel() > std::max(kMostDifferences, is_far.numel()) / a.size(-1)) {
    return in_pieces(pairs, 2);
  }
  const Tensor weights = where(is_far, pairs.gradient, 0) / where(is_far, pairs.distances, 1);
  return add_pairs(a * weights.sum(-1, true) - weights.matmul(b),
                   b * weights.mT().sum(-1, true) - weights.mT().matmul(a), pairs, near);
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
  const auto in_batch = [&](const Tensor& points) {
    DimVector shape = distances.sizes().slice(0, distances.dim() - 2);
    shape.append(points.sizes().slice(points.dim() - 2));
    return widened(points).expand(shape);
  };
  const Pairs pairs{in_batch(x1), in_batch(x2), widened(distances), widened(gradient)};
  const bool is_large = distances.numel() > kMostDifferences / x1.size(-1);
  return p == 2 && is_large && !x1.is_meta() ? through_products(pairs) : in_pieces(pairs, p);
}

}  // namespace rushlight::autograd
