#pragma once

// Hurwitz's zeta function, and the derivatives of digamma, which are multiples of it. Both are sums
// of (x + k)^-(n + 1) over all k from 0 on. No loop has over 50 steps.

#include "math/error_function.h"
#include "math/power.h"

namespace rushlight::math {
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

/// factor * e^log_scale / x^n. Either part of the quotient may overflow alone.
template <RealLanes V>
RUSHLIGHT_INLINE V over_power(const V& factor, const V& x, const V& n,
                              const DoubleWord<V>& log_scale) {
  return times_exp(factor, log_scale - precise_log_of_quotient(x, V(1)) * n);
}

/// (x / (x + k))^n. Multiplying is quicker, but it multiplies the quotient's error by n.
template <RealLanes V>
RUSHLIGHT_INLINE V zeta_decay(const V& x, const V& k, const V& n) {
  const Mask<V> multiplies = is_whole(n) & (n < V(6));
  const auto by_logarithm = [&] {
    // Beside the first term of a smaller x, no other counts.
    return exp(log1p_ordinary(divide_moderate(k, larger(x, 1 / Format<V>::kModerate))) * -n);
  };
  return where_needed(!multiplies, by_logarithm,
                      whole_power(divide_moderate(x, x + k), select(multiplies, n, 0)));
}

/// e^log_scale times the sum, for a positive n. It is infinite unless `start` is positive.
template <RealLanes V>
RUSHLIGHT_SHARED V zeta_from(V start, V n, DoubleWord<V> log_scale) {
  const Mask<V> valid = (start > V(0)) & is_finite(start);
  const V x = select(valid, start, 1);
  // The position k, (x / (x + k))^n, and the words of the sum of the terms before it.
  using State = std::array<V, 4>;
  const V smooth_from = n + static_cast<Element<V>>(std::size(Special<V>::kBernoulli));
  const auto unfinished = [&](const State& state) {
    return (x + state[0] < smooth_from) & (state[1] > Format<V>::kEpsilon / 16);
  };
  const auto step = [&](const State& state) {
    const auto& [k, decay, high, low] = state;
    const DoubleWord<V> sum = ordered_sum(high, divide(decay, x + k));
    return State{k + 1, zeta_decay(x, k + 1, n), sum.high, low + sum.low};
  };
  const auto [k, decay, head, lost] = iterate<V, 4>({V(0), V(1), V(0), V(0)}, unfinished, step);
  const V tail = select(x + k < smooth_from, V(0), decay * zeta_tail(V(1) / (x + k), n));
  const V sum = head + (tail + select(is_finite(head), lost, 0));
  return select(valid, over_power(sum, x, n, log_scale),
                select(start > V(0), V(0), Format<V>::kInfinity));
}

/// The same for any x above minus infinity. If that is negative, n is whole, and `odd` says which.
template <RealLanes V>
RUSHLIGHT_SHARED V scaled_zeta(V x, V n, Mask<V> odd, DoubleWord<V> log_scale) {
  const Mask<V> negative = x < V(0);
  const V direct = zeta_from(select(negative, V(1) - x, x), n, log_scale);

  // The sum over all poles runs both ways from x, and those beyond zero are too many. For an even
  // n the two ways cancel, so the terms of the two nearest poles are joined first.
  const auto reflect = [&] {
    const V nearest = round_to_even(x);
    const V gap = magnitude(x - nearest);
    const V way = select(odd, V(1), -1);
    const V pole = select(gap == V(0), V(Format<V>::kInfinity),
                          over_power(reciprocal(gap), gap, n, log_scale));
    const V ratio_less_one = expm1(log1p(divide(multiply_add(gap, -2, 1), gap)) * -(n + 1));
    const V others =
        multiply_add(way, zeta_from(V(2) - gap, n, log_scale), zeta_from(gap + 1, n, log_scale));
    const V poles = multiply_add(pole, multiply_add(way, ratio_less_one, way + 1), others);
    const V side = select(x < nearest, way, 1);
    const V total = select(is_finite(pole), poles * side - direct * way, pole * side);
    return select((gap == V(0.5)) & !odd, direct, total);
  };
  return where_needed(negative, reflect, direct);
}

}  // namespace detail

/// The nth derivative of digamma, for n above zero. The last two arguments add up to log(n!).
template <RealLanes V>
RUSHLIGHT_INLINE V higher_polygamma(const V& x, const V& n, const V& log_factorial,
                                    const V& log_factorial_low) {
  using F = Format<V>;
  const Mask<V> odd = Halved<V>(n).is_odd;
  const V sum = detail::scaled_zeta<V>(x, n, odd, {log_factorial, log_factorial_low});
  return select(x > -F::kInfinity, select(odd, sum, -sum), F::kNan);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_zeta(const V& s, const V& q) {
  using F = Format<V>;
  // Any larger power is even, and gives 0, 1 or infinity as well.
  const V n = select(s > V(1), smaller(s - 1, F::kModerate), 1);
  const V sum = detail::scaled_zeta<V>(q, n, is_whole(s * 0.5), {0, 0});
  const Mask<V> diverges = (s == V(1)) | ((q <= V(0)) & is_whole(q));
  const Mask<V> is_real = (q > V(0)) | is_whole(s);
  const V result = select(diverges, V(F::kInfinity), select(is_real, sum, F::kNan));
  return select((s >= V(1)) & !is_nan(q), result, F::kNan);
}

}  // namespace rushlight::math
