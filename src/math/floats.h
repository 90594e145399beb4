#pragma once

// The parts of a floating-point number, and the small tools that every function uses. Exponents are
// held as whole floating-point numbers, since many devices are slow with 64-bit integers.

#include <limits>

#include "math/coefficients.h"
#include "rushlight/lanes.h"

/// For a long path that few inputs take: one copy of it then serves all loops.
#ifndef RUSHLIGHT_RARE
#define RUSHLIGHT_RARE [[gnu::noinline, gnu::flatten]]
#endif
/// For a long function that several others call: it is compiled once.
#define RUSHLIGHT_SHARED RUSHLIGHT_RARE

namespace rushlight::math {

template <RealLanes V>
struct Format : Coefficients<Element<V>> {
  using T = Element<V>;
  using Bits = Element<Unsigned<V>>;

  static constexpr bool kSingle = sizeof(T) == 4;
  static constexpr int kWidth = 8 * sizeof(T);
  static constexpr int kDigits = std::numeric_limits<T>::digits;
  static constexpr int kFractionBits = kDigits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr Bits kSignMask = Bits{1} << (kWidth - 1);
  static constexpr Bits kFractionMask = (Bits{1} << kFractionBits) - 1;

  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  static constexpr T kSmallestNormal = std::numeric_limits<T>::min();
  static constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  /// Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
  static constexpr T kShifter = T{1.5} / kEpsilon;

  /// Below this, x^2 / 3 is lost beside 1.
  static constexpr T kTiny = kSingle ? 0x1p-12 : 0x1p-27;

  /// Between the reciprocal of `kModerate` and itself, a product of two numbers neither overflows
  /// nor has a rounding error that underflows.
  static constexpr int kModerateExponent = kSingle ? 48 : 384;
  static constexpr T kModerate = kSingle ? 0x1p48 : 0x1p384;
};

/// Zero, or within the range of `Format::kModerate`.
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_moderate(const V& x) {
  const V size = magnitude(x);
  return (size < Format<V>::kModerate) & ((size > 1 / Format<V>::kModerate) | (x == V(0)));
}

/// Unlike +0, adding this changes no zero's sign, so a compiler may drop the addition.
template <RealLanes V>
inline constexpr Element<V> kNothing = -Element<V>{0};

/// `x`, negated where the top bit of `sign` is set.
template <RealLanes V, Lanes Sign>
RUSHLIGHT_INLINE V flip_sign(const V& x, const Sign& sign) {
  using U = Unsigned<V>;
  return bit_cast<V>(bit_cast<U>(x) ^ (bit_cast<U>(sign) & Format<V>::kSignMask));
}

template <RealLanes V>
RUSHLIGHT_INLINE V copy_sign(const V& x, const V& sign) {
  return flip_sign(magnitude(x), sign);
}

/// An integer of at most `kFractionBits` - 1 bits, and a sign, as a floating-point number.
template <RealLanes V, IntegerLanes I>
RUSHLIGHT_INLINE V from_small_integer(const I& n) {
  if constexpr (Format<V>::kSingle) {
    return convert<V>(bit_cast<Signed<V>>(n));
  } else {
    const V shifter = Format<V>::kShifter;
    return bit_cast<V>(bit_cast<I>(shifter) + n) - shifter;
  }
}

/// 2^(n + offset) for a whole `n`, where that is a normal number.
template <RealLanes V>
RUSHLIGHT_INLINE V power_of_two(const V& n, int offset = 0) {
  using F = Format<V>;
  const V shifted = n + (F::kShifter + static_cast<Element<V>>(F::kBias + offset));
  return bit_cast<V>(bit_cast<Unsigned<V>>(shifted) << F::kFractionBits);
}

/// x * 2^n for any whole `n`.
template <RealLanes V>
RUSHLIGHT_INLINE V scale(const V& x, const V& n) {
  constexpr Element<V> kLimit = 3 * (Format<V>::kBias - 2);
  const V bounded = larger(smaller(n, kLimit), -kLimit);
  const V third = round_to_even(bounded * (Element<V>{1} / 3));
  const V factor = power_of_two(third);
  return x * factor * factor * power_of_two(bounded - third - third);
}

/// fraction * 2^exponent, which has no limit on its range.
template <class Fraction, class Exponent = Fraction>
struct Scaled {
  Fraction fraction;
  Exponent exponent;
};

/// The fraction's magnitude is in [1, 2). Zero, infinity and NaN stay as they are, and zero has an
/// exponent below that of any product of other numbers.
template <RealLanes V>
RUSHLIGHT_INLINE Scaled<V> split(const V& x) {
  using F = Format<V>;
  using U = Unsigned<V>;
  const Mask<V> subnormal = magnitude(x) < F::kSmallestNormal;
  const V normal = x * select(subnormal, V(1 / F::kEpsilon), 1);
  const V field = from_small_integer<V>(bit_cast<U>(magnitude(normal)) >> F::kFractionBits);
  const V exponent = field - select(subnormal, V(F::kBias + F::kFractionBits), F::kBias);
  const U fraction = (bit_cast<U>(normal) & (F::kSignMask | F::kFractionMask)) | bit_cast<U>(V(1));
  const Mask<V> zero = normal == V(0);
  return {select(is_finite(x) & !zero, bit_cast<V>(fraction), normal),
          select(zero, V(-8 * F::kBias), exponent)};
}

}  // namespace rushlight::math
