#pragma once

// Sums and products that keep their rounding error. The algorithms are those of Dekker, "A
// floating-point technique for extending the available precision" (1971), and Knuth's TwoSum.
// "Exact" holds where nothing overflows and the error does not underflow.

#include "math/floats.h"

namespace rushlight::math {

/// The number high + low, where `high` is what plain arithmetic would have given.
template <RealLanes V>
struct DoubleWord {
  V high;
  V low;
};

template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> exact_sum(const V& a, const V& b) {
  const V sum = a + b;
  const V b_share = sum - a;
  return {sum, (a - (sum - b_share)) + (b - b_share)};
}

/// A shorter `exact_sum`, for where `a` is a multiple of the last place of `b`, as it is if larger.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> ordered_sum(const V& a, const V& b) {
  const V sum = a + b;
  return {sum, b - (sum - a)};
}

/// Two parts with half of the digits each, so that their products are exact.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> halves(const V& x) {
  using U = Unsigned<V>;
  constexpr auto kUnit = Element<U>{1} << ((Format<V>::kDigits + 1) / 2);
  const V high = bit_cast<V>((bit_cast<U>(x) + kUnit / 2) & ~(kUnit - 1));
  return {high, x - high};
}

template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> exact_product(const V& a, const std::type_identity_t<V>& b) {
  const V product = a * b;
  if (V::arithmetic().fused) return {product, multiply_add(a, b, -product)};
  const DoubleWord<V> x = halves(a);
  const DoubleWord<V> y = halves(b);
  const V error = x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low;
  if (V::arithmetic().subnormals) return {product, error};
  // With some of its terms flushed to zero, the sum would be far worse than none.
  const V least = smaller(smaller(magnitude(a), magnitude(b)), magnitude(product));
  return {product,
          select(least < 4 * Format<V>::kSmallestNormal / Format<V>::kEpsilon, V(0), error)};
}

/// target - a * b with one rounding, where the two nearly cancel.
template <RealLanes V>
RUSHLIGHT_INLINE V residual(const V& target, const V& a, const std::type_identity_t<V>& b) {
  if (V::arithmetic().fused) return multiply_add(-a, b, target);
  const DoubleWord<V> product = exact_product(a, b);
  return target - product.high - product.low;
}

/// a * b + c * d. If the products cancel, `low` may be the larger part.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> sum_of_products(const V& a, const V& b, const V& c, const V& d) {
  const DoubleWord<V> first = exact_product(a, b);
  const DoubleWord<V> second = exact_product(c, d);
  const DoubleWord<V> sum = exact_sum(first.high, second.high);
  return {sum.high, sum.low + (first.low + second.low)};
}

/// The same without any limit on the range.
template <RealLanes V>
RUSHLIGHT_INLINE Scaled<DoubleWord<V>, V> sum_of_products(const Scaled<V>& a, const Scaled<V>& b,
                                                          const Scaled<V>& c, const Scaled<V>& d) {
  constexpr Element<V> kNegligible = -2 * Format<V>::kDigits;
  const V gap = (a.exponent + b.exponent) - (c.exponent + d.exponent);
  const V a_aligned = a.fraction * power_of_two(larger(smaller(gap, 0), kNegligible));
  const V c_aligned = c.fraction * power_of_two(larger(smaller(-gap, 0), kNegligible));
  return {sum_of_products(a_aligned, b.fraction, c_aligned, d.fraction),
          c.exponent + d.exponent + larger(gap, 0)};
}

/// A constant that is given as the sum of its leading words.
template <RealLanes V, std::size_t kCount>
RUSHLIGHT_INLINE DoubleWord<V> double_word(const Element<V> (&words)[kCount]) {
  return {words[0], words[1]};
}

/// The same number, with `high` as near to it as can be. `low` is the smaller part.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> normalized(const DoubleWord<V>& x) {
  return ordered_sum(x.high, x.low);
}

template <RealLanes V>
RUSHLIGHT_INLINE V rounded(const DoubleWord<V>& x) {
  return x.high + x.low;
}

template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> select(const Mask<V>& mask, const DoubleWord<V>& if_true,
                                      const DoubleWord<V>& if_false) {
  return {select(mask, if_true.high, if_false.high), select(mask, if_true.low, if_false.low)};
}

// These operators neglect the product of two low words, and leave their results unnormalized.

template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> operator-(const DoubleWord<V>& x) {
  return {-x.high, -x.low};
}
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> operator+(const DoubleWord<V>& a, const DoubleWord<V>& b) {
  const DoubleWord<V> sum = exact_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> operator-(const DoubleWord<V>& a, const DoubleWord<V>& b) {
  return a + -b;
}
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> operator*(const DoubleWord<V>& a, const std::type_identity_t<V>& b) {
  const DoubleWord<V> product = exact_product(a.high, b);
  return {product.high, multiply_add(a.low, b, product.low)};
}
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> operator*(const DoubleWord<V>& a, const DoubleWord<V>& b) {
  const DoubleWord<V> product = a * b.high;
  return {product.high, multiply_add(a.high, b.low, product.low)};
}

/// Rounds a quotient just once, but for a tiny fraction of the last place. The denominator's `low`
/// is small. A quotient of zero has the numerator's sign.
template <RealLanes V>
RUSHLIGHT_INLINE V rounded_quotient(const DoubleWord<V>& numerator,
                                    const DoubleWord<V>& denominator) {
  const V reciprocal = V(1) / denominator.high;
  const V guess = (numerator.high + numerator.low) * reciprocal;
  const V rest = residual(numerator.high, guess, denominator.high) +
                 multiply_add(-guess, denominator.low, numerator.low);
  return select(guess == V(0), flip_sign(V(0), numerator.high),
                multiply_add(rest, reciprocal, guess));
}

}  // namespace rushlight::math
