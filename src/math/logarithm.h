#pragma once

// The logarithm and the inverse hyperbolic functions of a real number.

#include <numbers>

#include "math/double_word.h"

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

/// exponent * log(2) + log(1 + f) + extra, for 1 + f as `split_near_one` gives it. `extra` is
/// small.
template <RealLanes V>
RUSHLIGHT_INLINE V log_of_parts(const V& f, const V& exponent, const V& extra) {
  using F = Format<V>;
  V tail = multiply_add(exponent, F::kLn2[1], extra);
  if constexpr (F::kSingle) {
    tail = multiply_add(f * f, polynomial(f, F::kLog1p), tail);
  } else {
    // log(1 + f) = 2 atanh(s), and 2 s = f - s f = f - f^2 / 2 + s f^2 / 2. Only small terms see s.
    const V s = f / (f + 2);
    const V square = s * s;
    const V half_square = f * f * 0.5;
    const V odd = multiply_add(square + square, polynomial(square, F::kAtanh), half_square);
    tail = multiply_add(s, odd, tail) - half_square;
  }
  return multiply_add(exponent, F::kLn2[0], f + tail);
}

/// Unlike +0, adding this changes no zero's sign, so a compiler may drop the addition.
template <RealLanes V>
inline constexpr Element<V> kNothing = -Element<V>{0};

/// The logarithm of a number that is not positive and finite.
template <RealLanes V>
RUSHLIGHT_INLINE V special_log(const V& x) {
  return select(x == V(0), V(-Format<V>::kInfinity), select(x > V(0), x, Format<V>::kNan));
}

template <RealLanes V>
RUSHLIGHT_INLINE V log(const V& x) {
  using F = Format<V>;
  const auto of_normal = [](const V& normal, Element<V> shift) {
    const Scaled<V> parts = split_near_one(normal);
    return log_of_parts(parts.fraction - 1, parts.exponent + shift, V(kNothing<V>));
  };
  const auto unusual = [&] {
    const V normal = x * (1 / F::kEpsilon);
    return select((normal > V(0)) & is_finite(x), of_normal(normal, -F::kFractionBits),
                  special_log(normal));
  };
  return where_needed(!((x >= F::kSmallestNormal) & (x < F::kInfinity)), unusual,
                      of_normal(x, kNothing<V>));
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

/// log(x + sqrt(x^2 - 1)), with the argument of the logarithm in a double word.
template <RealLanes V>
RUSHLIGHT_INLINE V acosh(const V& x) {
  using F = Format<V>;
  const DoubleWord<V> square = exact_product(x, x);
  const DoubleWord<V> radicand = ordered_sum(square.high - 1, square.low);
  const V root = square_root(radicand.high);
  const V root_low =
      (residual(radicand.high, root, root) + radicand.low) / larger(root + root, F::kEpsilon);
  const DoubleWord<V> sum = ordered_sum(x, root);

  // For a large x the sum is 2 x, which might overflow.
  const Mask<V> large = x > 1 / F::kEpsilon;
  const Scaled<V> parts = split_near_one(select(large, x, sum.high));
  const V result =
      log_of_parts(parts.fraction - 1, select(large, parts.exponent + 1, parts.exponent),
                   select(large, V(0), (sum.low + root_low) / sum.high));
  return select(x >= V(1), select(x < F::kInfinity, result, x), F::kNan);
}

}  // namespace rushlight::math
