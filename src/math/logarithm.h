#pragma once

// The logarithm and the inverse hyperbolic functions of a real number.

#include <numbers>

#include "math/exponential.h"

namespace rushlight::math {

/// Splits a positive normal number so that the fraction is in [sqrt(1/2), sqrt(2)).
template <RealLanes V>
RUSHLIGHT_INLINE Scaled<V> split_near_one(const V& x) {
  using F = Format<V>;
  using U = Unsigned<V>;
  const U lowest = bit_cast<U>(V(std::numbers::sqrt2_v<Element<V>> / 2));
  const U shifted = bit_cast<U>(x) + (bit_cast<U>(V(1)) - lowest);
  return {bit_cast<V>((shifted & F::kFractionMask) + lowest),
          from_small_integer<V>((shifted >> F::kFractionBits) - U(F::kBias))};
}

/// What `log_of_parts` has beside its two leading terms.
template <RealLanes V>
RUSHLIGHT_INLINE V log_tail(const V& f, const V& exponent, const V& extra) {
  using F = Format<V>;
  const V tail = multiply_add(exponent, F::kLn2[1], extra);
  if constexpr (F::kSingle) {
    return multiply_add(f * f, polynomial(f, F::kLog1p), tail);
  } else {
    // log(1 + f) = 2 atanh(s), and 2 s = f - s f = f - f^2 / 2 + s f^2 / 2. Only small terms see s.
    const V s = f / (f + 2);
    const V square = s * s;
    const V half_square = f * f * 0.5;
    const V odd = multiply_add(square + square, polynomial(square, F::kAtanh), half_square);
    return multiply_add(s, odd, tail) - half_square;
  }
}

/// exponent * log(2) + log(1 + f) + extra, for 1 + f as `split_near_one` gives it. `extra` is
/// small.
template <RealLanes V>
RUSHLIGHT_INLINE V log_of_parts(const V& f, const V& exponent, const V& extra) {
  return multiply_add(exponent, Format<V>::kLn2[0], f + log_tail(f, exponent, extra));
}

/// The logarithm of `split_near_one`'s parts before its last roundings. `low` may be a fifth of it.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> log_in_words(const Scaled<V>& parts) {
  const V f = parts.fraction - 1;
  const DoubleWord<V> lead = ordered_sum(parts.exponent * Format<V>::kLn2[0], f);
  return {lead.high, log_tail(f, parts.exponent, lead.low)};
}

/// `split_near_one` for a number that may be subnormal.
template <RealLanes V>
RUSHLIGHT_INLINE Scaled<V> split_any_near_one(const V& x) {
  using F = Format<V>;
  const Mask<V> subnormal = x < F::kSmallestNormal;
  const Scaled<V> parts = split_near_one(select(subnormal, x * (1 / F::kEpsilon), x));
  return {parts.fraction, select(subnormal, parts.exponent - F::kFractionBits, parts.exponent)};
}

/// The logarithm of a number that is not positive and finite.
template <RealLanes V>
RUSHLIGHT_INLINE V special_log(const V& x) {
  return select(x == V(0), V(-Format<V>::kInfinity), select(x > V(0), x, Format<V>::kNan));
}

/// A logarithm in any base, given that of the parts of a positive finite number.
template <RealLanes V, class OfParts>
RUSHLIGHT_INLINE V any_logarithm(const V& x, OfParts of_parts) {
  using F = Format<V>;
  const auto unusual = [&] {
    const V normal = x * (1 / F::kEpsilon);
    const Scaled<V> parts = split_near_one(normal);
    return select((normal > V(0)) & is_finite(x),
                  of_parts(Scaled<V>{parts.fraction, parts.exponent - F::kFractionBits}),
                  special_log(normal));
  };
  return where_needed(!((x >= F::kSmallestNormal) & (x < F::kInfinity)), unusual,
                      of_parts(split_near_one(x)));
}

template <RealLanes V>
RUSHLIGHT_INLINE V log(const V& x) {
  return any_logarithm(x, [](const Scaled<V>& parts) {
    return log_of_parts(parts.fraction - 1, parts.exponent, V(kNothing<V>));
  });
}

/// `log`, for the functions whose time goes elsewhere.
template <RealLanes V>
RUSHLIGHT_SHARED V shared_log(V x) {
  return log(x);
}

/// factor * log(x), so close that the powers of the base give whole numbers.
template <RealLanes V>
RUSHLIGHT_INLINE V scaled_log(const V& x, const DoubleWord<V>& factor) {
  return any_logarithm(
      x, [&](const Scaled<V>& parts) { return rounded(normalized(log_in_words(parts)) * factor); });
}

template <RealLanes V>
RUSHLIGHT_INLINE V log2(const V& x) {
  return scaled_log(x, double_word<V>(Format<V>::kLog2E));
}

template <RealLanes V>
RUSHLIGHT_INLINE V log10(const V& x) {
  return scaled_log(x, double_word<V>(Format<V>::kLog10E));
}

/// x * log(y), which is zero where x is, unless y is NaN.
template <RealLanes V>
RUSHLIGHT_INLINE V xlogy(const V& x, const V& y) {
  return select((x == V(0)) & !is_nan(y), V(0), x * log(y));
}

/// log(1 + x) for a finite x above -1.
template <RealLanes V>
RUSHLIGHT_INLINE V log1p_ordinary(const V& x) {
  const V exponent = split_near_one(x + 1).exponent;
  // (1 + x) / 2^exponent - 1 without the rounding of 1 + x. The power alone might not be normal.
  const V four_over_power = power_of_two(-exponent, 2);
  const V f = multiply_add(x * four_over_power, 0.25, multiply_add(four_over_power, 0.25, -1));
  return log_of_parts(f, exponent, V(kNothing<V>));
}

template <RealLanes V>
RUSHLIGHT_INLINE V log1p(const V& x) {
  const Mask<V> ordinary = (x > V(-1)) & (x < Format<V>::kInfinity);
  return where_needed(
      !ordinary, [&] { return special_log(x + 1); }, copy_sign(log1p_ordinary(x), x));
}

/// -|a - b|, which is zero also for two equal infinities.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> negative_gap(const V& a, const V& b) {
  const Mask<V> rising = a < b;
  return select(a == b, {0, 0}, exact_sum(select(rising, a, b), -select(rising, b, a)));
}

/// log(e^a + e^b).
template <RealLanes V>
RUSHLIGHT_INLINE V logaddexp(const V& a, const V& b) {
  return larger(a, b) + log1p_ordinary(exp(negative_gap(a, b)));
}

template <RealLanes V>
RUSHLIGHT_INLINE V logaddexp2(const V& a, const V& b) {
  const V share = exp(negative_gap(a, b) * double_word<V>(Format<V>::kLn2));
  return log1p_ordinary(share) * Format<V>::kLog2E[0] + larger(a, b);
}

/// log(x + sqrt(radicand)), where the radicand is x^2 + 1 or x^2 - 1, and x is not negative.
template <RealLanes V>
RUSHLIGHT_INLINE V log_of_sum_with_root(const V& x, const DoubleWord<V>& radicand) {
  using F = Format<V>;
  const V root = square_root(radicand.high);
  const V twice_root = larger(root + root, F::kEpsilon);
  const DoubleWord<V> sum = ordered_sum(larger(x, root), smaller(x, root));
  // What the root and the sum have lost, as a share of the sum.
  const V lost =
      multiply_add(sum.low, twice_root, residual(radicand.high, root, root) + radicand.low) /
      (twice_root * sum.high);

  // For a large x the sum is 2 x, which might overflow.
  const Mask<V> large = x > 1 / F::kEpsilon;
  const Scaled<V> parts = split_near_one(select(large, x, sum.high));
  return log_of_parts(parts.fraction - 1, select(large, parts.exponent + 1, parts.exponent),
                      select(large, V(0), lost));
}

template <RealLanes V>
RUSHLIGHT_INLINE V acosh(const V& x) {
  const DoubleWord<V> square = exact_product(x, x);
  const V result = log_of_sum_with_root(x, ordered_sum(square.high - 1, square.low));
  return select(x >= V(1), select(x < Format<V>::kInfinity, result, x), Format<V>::kNan);
}

template <RealLanes V>
RUSHLIGHT_INLINE V asinh(const V& x) {
  const V size = magnitude(x);
  const DoubleWord<V> square = exact_product(x, x);
  const DoubleWord<V> sum = ordered_sum(larger(square.high, 1), smaller(square.high, 1));
  const V result = log_of_sum_with_root(size, {sum.high, sum.low + square.low});
  return select((size > Format<V>::kTiny) & is_finite(x), flip_sign(result, x), x);
}

/// log(a / b) for positive numbers of moderate size, whose quotient is not within `kTiny` of 1.
template <RealLanes V>
RUSHLIGHT_INLINE V log_of_quotient(const DoubleWord<V>& a, const DoubleWord<V>& b) {
  const V reciprocal = V(1) / (a.high * b.high);
  const V quotient = a.high * (a.high * reciprocal);
  const V rest = residual(a.high, quotient, b.high) + multiply_add(-quotient, b.low, a.low);
  const Scaled<V> parts = split_near_one(quotient);
  return log_of_parts(parts.fraction - 1, parts.exponent, rest * (b.high * reciprocal));
}

template <RealLanes V>
RUSHLIGHT_INLINE V atanh(const V& x) {
  using F = Format<V>;
  const V size = magnitude(x);
  const V inside = log_of_quotient(ordered_sum(V(1), size), ordered_sum(V(1), -size)) * 0.5;
  const V result = select(size < V(1), inside, select(size == V(1), V(F::kInfinity), F::kNan));
  return select(size < F::kTiny, x, flip_sign(result, x));
}

/// log(p / (1 - p)), but `limit` below `margin` and its negative within `margin` of 1.
template <RealLanes V>
RUSHLIGHT_INLINE V log_odds(const V& p, const V& margin, const V& limit) {
  using F = Format<V>;
  const V centred = multiply_add(p, 2, -1);
  const V inside = select(magnitude(centred) < F::kTiny, centred + centred,
                          log_of_quotient<V>({p, kNothing<V>}, ordered_sum(V(1), -p)));
  const auto at_the_ends = [&] { return select(p < V(1), shared_log(p), -special_log(V(1) - p)); };
  const V result = where_needed(!((p > 1 / F::kModerate) & (p < V(1))), at_the_ends, inside);
  return select(p < margin, limit, select(V(1) - p < margin, -limit, result));
}

}  // namespace rushlight::math
