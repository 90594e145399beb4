#pragma once

// The logarithm of the gamma function, and its first two derivatives. Negative arguments are
// reflected, so near the roots there only the absolute error is small.

#include "math/error_function.h"
#include "math/power.h"

namespace rushlight::math {

/// From here on, `stirling_rest` holds.
template <RealLanes V>
inline constexpr Element<V> kStirlingFrom = 4.5;

/// lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2).
template <RealLanes V>
RUSHLIGHT_INLINE V stirling_rest(const V& x) {
  const V u = V(1) / x;
  return u * polynomial(u * u, Special<V>::kStirling);
}

/// lgamma(whole + t) for a finite argument above -1/2 other than zero, where |t| <= 1/2. The two
/// parts come apart since their sum might round. Small arguments are shifted to 2 + t, and one
/// logarithm serves the shift and Stirling's formula.
template <RealLanes V>
RUSHLIGHT_INLINE V lgamma_of_parts(const V& whole, const V& t) {
  using S = Special<V>;
  constexpr auto kHalfLogTwoPiLessHalf = static_cast<Element<V>>(0.41893853320467274178);
  const V x = whole + t;
  const Mask<V> large = whole > kStirlingFrom<V>;
  const Mask<V> below = whole < V(2);
  const V downward = select(whole == V(0), magnitude(multiply_add(t, t, t)), x);
  const V upward = select(whole == V(4), x - 2, 1) * select(whole == V(2), V(1), x - 1);
  const DoubleWord<V> logarithm =
      log_in_words(split_any_near_one(select(large, x, select(below, downward, upward))));

  // Near 1, what the sum x has lost is a large part of the result.
  const V lost = select(whole == V(1), (t - (x - 1)) * (V(2) - x), 0);
  const DoubleWord<V> lead = double_word<V>(S::kOneLessEuler) * t;
  const DoubleWord<V> of_two{lead.high,
                             multiply_add(t * t, polynomial(t, S::kLgamma), lead.low - lost)};
  const V small = rounded(of_two + select(below, -logarithm, logarithm));

  const DoubleWord<V> less_one = ordered_sum(logarithm.high - 1, logarithm.low);
  const V rest = multiply_add(x - 0.5, less_one.low, stirling_rest(x) + kHalfLogTwoPiLessHalf);
  return select(large, multiply_add(x - 0.5, less_one.high, rest), small);
}

template <RealLanes V>
RUSHLIGHT_INLINE V lgamma(const V& x) {
  using F = Format<V>;
  const Mask<V> reflected = x < V(-0.5);
  const V positive = select(reflected, -x, x);
  const V whole = round_to_even(positive);
  const V direct = lgamma_of_parts(whole, positive - whole);
  const auto reflect = [&] {
    const V product = magnitude(x * sin_cos_pi(x).sin) * std::numbers::inv_pi_v<Element<V>>;
    return -rounded(log_in_words(split_near_one(product))) - direct;
  };
  const Mask<V> pole = (x <= V(0)) & (positive == whole);
  const V result = select(is_finite(x), where_needed(reflected, reflect, direct), magnitude(x));
  return select(pole, V(F::kInfinity), result);
}

template <RealLanes V>
RUSHLIGHT_INLINE V digamma(const V& x) {
  using S = Special<V>;
  using F = Format<V>;
  const Mask<V> reflected = x < V(0);
  const V y = select(reflected, V(1) - x, x);

  // Below 4, steps of 1 lead into [1, 2). They come to one quotient, as does Stirling's variable.
  const V steps = select(y < V(2), select(y < V(1), V(-1), 0), select(y < V(3), V(1), 2));
  const Mask<V> small = y < V(4);
  const V top = select(y < V(3), steps, select(small, multiply_add(y, 2, -3), 1));
  const V bottom = select(small & (y >= V(2)), (y - 1) * select(y < V(3), V(1), y - 2), y);
  const V u = divide(top, bottom);

  const V from_root = y - steps - S::kDigammaRoot[0] - S::kDigammaRoot[1];
  const V near = multiply_add(from_root, polynomial(y - (steps + 1.5), S::kDigamma), u);
  const V far =
      multiply_add(u, multiply_add(u, polynomial(u * u, S::kDigammaFar), -0.5), log(larger(y, 1)));
  const V direct = select(small, near, far);
  const auto reflect = [&] {
    const SinCos<V> turn = sin_cos_pi(x);
    return select(turn.sin == V(0), V(F::kNan),
                  direct - divide(turn.cos * (2 * F::kHalfPi[0]), turn.sin));
  };
  return where_needed(reflected, reflect, direct);
}

template <RealLanes V>
RUSHLIGHT_INLINE V trigamma(const V& x) {
  const Mask<V> reflected = x < V(0);
  const V y = select(reflected, V(1) - x, x);
  const V u = V(1) / (y + 4);
  V sum = multiply_add(u * u, multiply_add(u, polynomial(u * u, Special<V>::kTrigamma), 0.5), u);
  for (int step = 3; step >= 0; --step) {
    const V term = step == 0 ? reciprocal(y) : V(1) / (y + static_cast<Element<V>>(step));
    sum = multiply_add(term, term, sum);
  }
  const auto reflect = [&] {
    const V root = divide(V(2 * Format<V>::kHalfPi[0]), sin_cos_pi(x).sin);
    return multiply_add(root, root, -sum);
  };
  return where_needed(reflected, reflect, sum);
}

}  // namespace rushlight::math
