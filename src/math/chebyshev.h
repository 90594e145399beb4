#pragma once

// Chebyshev polynomials, in a step for each bit of the degree: T(n) + U(n - 1) sqrt(y^2 - 1) is the
// nth power of y + sqrt(y^2 - 1). The root is never taken, so whole numbers give exact results.

#include "math/recurrence.h"

namespace rushlight::math {
namespace detail {

template <RealLanes V>
struct ChebyshevPair {
  DoubleWord<V> t;
  DoubleWord<V> u;
};

/// T(n) and U(n - 1) times `shrink`, a power of two, for a whole n from 1 on.
template <RealLanes V>
RUSHLIGHT_INLINE ChebyshevPair<V> chebyshev_pair(const DoubleWord<V>& y, const V& n,
                                                 const V& shrink) {
  const DoubleWord<V> one{1, 0};
  const DoubleWord<V> radicand = normalized(y - one) * (y + one);
  const V restore = select(shrink == V(1), shrink, Format<V>::kModerate);
  // The count of bits that are left, those as a fraction, and the words of the pair.
  using State = std::array<V, 6>;
  const auto step = [&](const State& state) {
    const DoubleWord<V> t{state[2], state[3]};
    const DoubleWord<V> u{state[4], state[5]};
    const DoubleWord<V> full_u = rescaled(u, restore);
    const ChebyshevPair<V> doubled{normalized(rescaled(t, restore) * t + radicand * u * full_u),
                                   rescaled(t * full_u, V(2))};
    const DoubleWord<V> next_u = normalized(doubled.t + y * doubled.u);
    const DoubleWord<V> next_t = normalized(y * next_u - doubled.u);

    const V bits = state[1] + state[1];
    const Mask<V> odd = bits >= V(1);
    const ChebyshevPair<V> next{select(odd, next_t, doubled.t), select(odd, next_u, doubled.u)};
    return State{state[0] - 1, select(odd, bits - 1, bits), next.t.high, next.t.low, next.u.high,
                 next.u.low};
  };
  const Scaled<V> degree = split(n);
  const State end = iterate<V, 6>(
      {degree.exponent, degree.fraction - 1, y.high * shrink, y.low * shrink, shrink, V(0)},
      [](const State& state) { return state[0] > V(0); }, step);
  return {{end[2], end[3]}, {end[4], end[5]}};
}

}  // namespace detail

/// T(n) + (slope * y + offset) U(n - 1), for a whole n from 1 on. Beyond 1 that is positive.
template <RealLanes V>
RUSHLIGHT_INLINE V chebyshev_sum(const DoubleWord<V>& y, const V& n, const V& slope,
                                 const V& offset) {
  using F = Format<V>;
  const V side = flip_sign(V(1), y.high);
  const DoubleWord<V> size = rescaled(y, side);
  // Just beyond 1, U would overflow long before T does.
  const Mask<V> grows = size.high >= V(1);
  const V shrink = select(grows, V(1 / F::kModerate), 1);
  const auto [t, u] = detail::chebyshev_pair(size, n, shrink);
  const DoubleWord<V> weight = normalized(rescaled(size, slope) + DoubleWord<V>{offset * side, 0});
  const V sum = rounded(t + weight * u) * select(grows, V(F::kModerate), 1);
  return select(grows & !is_finite(sum), V(F::kInfinity), sum) *
         select(side < V(0), alternating_sign(n), 1);
}

}  // namespace rushlight::math
