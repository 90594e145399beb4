#pragma once

// A logarithm with 11 more bits than its type has, for the exponent of a power: exp multiplies an
// error by as much as the logarithm of the largest number.

#include "math/logarithm.h"

namespace rushlight::math {

/// exponent * log(2) + log(a / b), given a - b and a + b, for a quotient from sqrt(1/2) to sqrt(2).
/// It is 2 atanh(s) with s = (a - b) / (a + b), of which two terms are kept in two words.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> precise_log_of_parts(const V& difference, const DoubleWord<V>& sum,
                                                    const V& exponent) {
  using F = Format<V>;
  const V reciprocal = V(1) / sum.high;
  const V s = difference * reciprocal;
  const V s_low = multiply_add(-s, sum.low, residual(difference, s, sum.high)) * reciprocal;

  const DoubleWord<V> square = exact_product(s, s);
  const V rest = multiply_add(square.high, polynomial(square.high, F::kAtanhTail), F::kThird[1]);
  const DoubleWord<V> tail = square * s * ordered_sum(V(F::kThird[0]), rest);
  const DoubleWord<V> half = ordered_sum(s, tail.high);
  const V slope = multiply_add(square.high, square.high + 1, 1);
  const V half_low = multiply_add(s_low, slope, half.low + tail.low);

  const DoubleWord<V> total = ordered_sum(exponent * F::kLn2[0], half.high + half.high);
  return ordered_sum(total.high,
                     multiply_add(exponent, F::kLn2[1], multiply_add(half_low, 2, total.low)));
}

/// For a positive finite number.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> precise_log(const V& x) {
  const Scaled<V> parts = split_any_near_one(x);
  return precise_log_of_parts(parts.fraction - 1, ordered_sum(V(1), parts.fraction),
                              parts.exponent);
}

/// log(a / b) for positive finite numbers. The quotient is never rounded, and need not fit.
template <RealLanes V>
RUSHLIGHT_SHARED DoubleWord<V> precise_log_of_quotient(V a, V b) {
  constexpr auto kRoot = std::numbers::sqrt2_v<Element<V>>;
  const Scaled<V> top = split_any_near_one(a);
  const Scaled<V> bottom = split_any_near_one(b);
  const V shift = select(top.fraction > bottom.fraction * kRoot, V(1),
                         select(bottom.fraction > top.fraction * kRoot, V(-1), 0));
  const V aligned = bottom.fraction * power_of_two(shift);
  return precise_log_of_parts(top.fraction - aligned, exact_sum(top.fraction, aligned),
                              top.exponent - bottom.exponent + shift);
}

}  // namespace rushlight::math
