#pragma once

// The three-term recurrence that every family of orthogonal polynomials has.

#include "math/power.h"

namespace rushlight::math {

/// A thread of any GPU may loop this often.
template <RealLanes V>
inline constexpr Element<V> kLongestRecurrence = 50000;

/// From p(0) = 1 and p(1) = lead on,
///   p(k + 1) = (lead + k lead_step) p(k) - (lag + k lag_step) p(k - 1),
/// over k + 1 if it `divides`.
template <RealLanes V>
struct Recurrence {
  DoubleWord<V> lead;
  DoubleWord<V> lead_step;
  V lag;
  V lag_step;
  bool divides;
};

/// For a divisor of moderate size. The result is normalized.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> operator/(const DoubleWord<V>& a, const std::type_identity_t<V>& b) {
  const V reciprocal = V(1) / b;
  const V guess = a.high * reciprocal;
  return ordered_sum(guess, (residual(a.high, guess, b) + a.low) * reciprocal);
}

/// The product with a power of two, or with its negative, which needs no rounding.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> rescaled(const DoubleWord<V>& x, const V& factor) {
  return {x.high * factor, x.low * factor};
}

/// (-1)^n for a whole n.
template <RealLanes V>
RUSHLIGHT_INLINE V alternating_sign(const V& n) {
  return select(is_whole(n * 0.5), V(1), -1);
}

/// p(n) + weight * p(n - 1), for a whole n from 1 to `kLongestRecurrence`. The terms share an
/// exponent, so that one that overflows still has its sign.
template <RealLanes V>
RUSHLIGHT_SHARED V recur(const Recurrence<V>& rule, V n, V weight) {
  using F = Format<V>;
  // The degree k, the exponent, and the words of p(k) and of p(k - 1).
  using State = std::array<V, 6>;
  const auto step = [&](const State& state) {
    const V& k = state[0];
    const Mask<V> large = magnitude(state[2]) > F::kModerate;
    const V factor = select(large, V(1 / F::kModerate), 1);
    const DoubleWord<V> last = rescaled<V>({state[2], state[3]}, factor);
    const DoubleWord<V> earlier = rescaled<V>({state[4], state[5]}, factor);
    const DoubleWord<V> sum = (rule.lead + rule.lead_step * k) * last -
                              earlier * multiply_add(k, rule.lag_step, rule.lag);
    const DoubleWord<V> next = rule.divides ? sum / (k + 1) : normalized(sum);
    const V exponent = select(large, state[1] + F::kModerateExponent, state[1]);
    return State{k + 1, exponent, next.high, next.low, last.high, last.low};
  };
  const State end = iterate<V, 6>(
      {V(1), V(0), rule.lead.high, rule.lead.low, V(1), V(0)},
      [&](const State& state) { return state[0] < n; }, step);
  const V total = rounded(DoubleWord<V>{end[2], end[3]} + DoubleWord<V>{end[4], end[5]} * weight);

  // Only a huge argument overflows within a step, and there the leading term has the sign.
  const V limit = rule.lead.high * select(rule.lead.high < V(0), -alternating_sign(n), 1);
  return select(is_finite(total), scale(total, end[1]), limit * F::kInfinity);
}

}  // namespace rushlight::math
