#pragma once

// Logarithms with 11 more bits than their type has, for the exponent of a power: exp multiplies an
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

/// log(|z|) for a finite number other than zero.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> precise_log_of_modulus(const Complex<V>& z) {
  constexpr Element<V> kRescaling = 4 * Format<V>::kModerateExponent;
  const V size = larger(magnitude(z.re), magnitude(z.im));
  const V x = z.re * moderator(size);
  const V y = z.im * moderator(size);
  const DoubleWord<V> norm = sum_of_products(x, x, y, y);
  const Scaled<V> parts = split_near_one(norm.high);
  const DoubleWord<V> twice =
      precise_log_of_parts(parts.fraction - 1, ordered_sum(V(1), parts.fraction),
                           parts.exponent + by_range(size, -kRescaling, 0, kRescaling));
  return {twice.high * 0.5, (twice.low + norm.low / norm.high) * 0.5};
}

/// The angle of a finite number other than zero, with 4 more bits than its type has. It is measured
/// from the nearest axis or diagonal, so that the series is short.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> precise_angle(const Complex<V>& z) {
  using F = Format<V>;
  const Mask<V> steep = magnitude(z.im) > magnitude(z.re);
  const V size = magnitude(select(steep, z.im, z.re));
  const V big = size * moderator(size);
  const V small = magnitude(select(steep, z.re, z.im)) * moderator(size);
  const V diagonal = select(small > big * (std::numbers::sqrt2_v<Element<V>> - 1), V(1), 0);
  const DoubleWord<V> top = ordered_sum(-big * diagonal, small);
  const DoubleWord<V> bottom = ordered_sum(big, small * diagonal);
  const V t = top.high / bottom.high;
  const V lost = residual(top.high, t, bottom.high) + multiply_add(-t, bottom.low, top.low);
  const V square = t * t;
  const V tail = multiply_add(t * square, horner<0, 1>(square, F::kAtan),
                              lost / multiply_add(bottom.high, square, bottom.high));

  const Mask<V> left = has_sign_bit(z.re);
  const V way = select(steep ^ left, V(-1), 1);
  const V quarters = multiply_add(way * 0.5, diagonal, select(steep, V(1), select(left, V(2), 0)));
  const DoubleWord<V> sum =
      normalized(double_word<V>(F::kHalfPi) * quarters + DoubleWord<V>{t * way, tail * way});
  return {flip_sign(sum.high, z.im), flip_sign(sum.low, z.im)};
}

}  // namespace rushlight::math
