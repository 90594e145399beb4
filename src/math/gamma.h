#pragma once

// The logarithm of the gamma function, and its derivatives. Negative arguments are reflected, so
// near the roots there only the absolute error is small.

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

namespace detail {

/// The sum of y^n / (y + k)^(n + 1) over all k, by Euler and Maclaurin's formula, given u = 1 / y.
template <RealLanes V>
RUSHLIGHT_INLINE V zeta_tail(const V& u, const V& n) {
  constexpr auto& kBernoulli = Special<V>::kBernoulli;
  constexpr int kCount = std::size(kBernoulli);
  V series = kBernoulli[kCount - 1];
  for (int i = kCount - 1; i > 0; --i) {
    const V factor = n + static_cast<Element<V>>(2 * i);
    series = multiply_add((factor * u) * ((factor + 1) * u), series, kBernoulli[i - 1]);
  }
  return multiply_add(multiply_add((n + 1) * u, series, 0.5), u, divide_moderate(V(1), n));
}

/// factor * n! / x^n. Either part of the quotient may overflow alone.
template <RealLanes V>
RUSHLIGHT_INLINE V times_factorial_over_power(const V& factor, const V& x, const V& n,
                                              const DoubleWord<V>& log_factorial) {
  return times_exp(factor, log_factorial - precise_log_of_quotient(x, V(1)) * n);
}

/// n! times the sum of (x + k)^-(n + 1) over all k, for a positive finite x.
template <RealLanes V>
RUSHLIGHT_SHARED V factorial_times_zeta(V x, V n, DoubleWord<V> log_factorial) {
  // The position k, the sum of the terms before it, and (x / (x + k))^n.
  using State = std::array<V, 3>;
  const V smooth_from = n + static_cast<Element<V>>(std::size(Special<V>::kBernoulli));
  const auto unfinished = [&](const State& state) {
    return (x + state[0] < smooth_from) & (state[2] > Format<V>::kEpsilon / 16);
  };
  const auto step = [&](const State& state) {
    const auto& [k, sum, decay] = state;
    return State{k + 1, sum + divide(decay, x + k),
                 whole_power(divide_moderate(x, x + (k + 1)), n)};
  };
  const auto [k, head, decay] = iterate<V, 3>({V(0), V(0), V(1)}, unfinished, step);
  const V tail = select(x + k < smooth_from, V(0), decay * zeta_tail(V(1) / (x + k), n));
  return times_factorial_over_power(head + tail, x, n, log_factorial);
}

}  // namespace detail

/// The nth derivative of digamma, for n above zero. The last two arguments add up to log(n!).
template <RealLanes V>
RUSHLIGHT_INLINE V higher_polygamma(const V& x, const V& n, const V& log_factorial,
                                    const V& log_factorial_low) {
  using F = Format<V>;
  const DoubleWord<V> logarithm{log_factorial, log_factorial_low};
  const auto sum_from = [&](const V& start) {
    const Mask<V> valid = (start > V(0)) & is_finite(start);
    const V sum = detail::factorial_times_zeta(select(valid, start, 1), n, logarithm);
    return select(valid, sum, select(start > V(0), V(0), F::kInfinity));
  };
  const Mask<V> odd = Halved<V>(n).is_odd;
  const Mask<V> negative = x < V(0);
  const V direct = sum_from(select(negative, V(1) - x, x));

  // The sum over all poles runs both ways from x, and those beyond zero are too many. For an even
  // n the two ways cancel, so the terms of the two nearest poles are joined first.
  const auto reflect = [&] {
    const V nearest = round_to_even(x);
    const V gap = magnitude(x - nearest);
    const V way = select(odd, V(1), -1);
    const V pole = select(gap == V(0), V(F::kInfinity),
                          detail::times_factorial_over_power(reciprocal(gap), gap, n, logarithm));
    const V ratio_less_one = expm1(log1p(divide(multiply_add(gap, -2, 1), gap)) * -(n + 1));
    const V others = multiply_add(way, sum_from(V(2) - gap), sum_from(gap + 1));
    const V poles = multiply_add(pole, multiply_add(way, ratio_less_one, way + 1), others);
    const V side = select(x < nearest, way, 1);
    const V total = select(is_finite(pole), poles * side - direct * way, pole * side);
    return select((gap == V(0.5)) & !odd, direct, total);
  };
  const V sum = where_needed(negative, reflect, direct);
  return select(x > -F::kInfinity, select(odd, sum, -sum), F::kNan);
}

}  // namespace rushlight::math
