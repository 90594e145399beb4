#pragma once

// The parts of a floating-point number, and the small tools that every function uses. Exponents are
// held as whole floating-point numbers, since many devices are slow with 64-bit integers.

#include <limits>

#include "math/coefficients.h"
#include "math/lanes.h"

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

/// `where_needed` for a single number.
template <RealLanes V, class Compute>
RUSHLIGHT_INLINE V where_needed(const Mask<V>& mask, Compute compute, const V& otherwise) {
  return where_needed<V, 1>(mask, [&] { return std::array<V, 1>{compute()}; }, {otherwise})[0];
}

template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_nan(const V& x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_infinite(const V& x) {
  return magnitude(x) == Format<V>::kInfinity;
}
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_finite(const V& x) {
  return magnitude(x) < Format<V>::kInfinity;
}
/// Zero, or within the range of `Format::kModerate`.
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_moderate(const V& x) {
  const V size = magnitude(x);
  return (size < Format<V>::kModerate) & ((size > 1 / Format<V>::kModerate) | (x == V(0)));
}

/// Unlike +0, adding this changes no zero's sign, so a compiler may drop the addition.
template <RealLanes V>
inline constexpr Element<V> kNothing = -Element<V>{0};

/// Unlike `x < 0`, this tells the two zeros apart.
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> has_sign_bit(const V& x) {
  return bit_cast<Signed<V>>(x) < Signed<V>(0);
}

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

/// The sum of `terms[i] * x^((i - kFirst) / kStep)` for every `kStep`th `i` from `kFirst` on.
template <std::size_t kFirst, std::size_t kStep, RealLanes V, std::size_t kCount>
RUSHLIGHT_INLINE V horner(const V& x, const Element<V> (&terms)[kCount]) {
  if constexpr (kFirst + kStep >= kCount) {
    return terms[kFirst];
  } else {
    return multiply_add(horner<kFirst + kStep, kStep>(x, terms), x, terms[kFirst]);
  }
}

/// terms[0] + terms[1] * x + ...
template <RealLanes V, std::size_t kCount>
RUSHLIGHT_INLINE V polynomial(const V& x, const Element<V> (&terms)[kCount]) {
  if constexpr (kCount < 8) {
    return horner<0, 1>(x, terms);
  } else {
    // Two chains halve the latency. The two leading terms, which decide the error, are in neither.
    const V square = x * x;
    const V rest = multiply_add(horner<3, 2>(square, terms), x, horner<2, 2>(square, terms));
    return multiply_add(multiply_add(rest, x, terms[1]), x, terms[0]);
  }
}

}  // namespace rushlight::math
