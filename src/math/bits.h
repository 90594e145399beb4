#pragma once

// The element-wise functions of a number's representation: an integer's bits, and the sign,
// exponent and neighbours of a floating-point number.

#include <numbers>

#include "math/complex.h"
#include "math/exponential.h"
#include "math/half.h"

namespace rushlight::math {

template <IntegerLanes V>
RUSHLIGHT_INLINE V bitwise_and(const V& a, const V& b) {
  return a & b;
}
template <IntegerLanes V>
RUSHLIGHT_INLINE V bitwise_or(const V& a, const V& b) {
  return a | b;
}
template <IntegerLanes V>
RUSHLIGHT_INLINE V bitwise_xor(const V& a, const V& b) {
  return a ^ b;
}

namespace detail {

template <IntegerLanes V>
inline constexpr Element<V> kLongestShift = 8 * sizeof(Element<V>) - 1;

/// A negative count does too.
template <IntegerLanes V>
RUSHLIGHT_INLINE Mask<V> shifts_all_out(const V& count) {
  return (count & ~V(kLongestShift<V>)) != V(0);
}

/// `shift(x, count)` for the count's lowest bits. Narrow lanes shift only by a constant.
template <IntegerLanes V, class Shift>
RUSHLIGHT_INLINE V shift_by_lanes(V x, const V& count, Shift shift) {
  if constexpr (sizeof(Element<V>) >= 4) {
    return shift(x, count & V(kLongestShift<V>));
  } else {
#pragma GCC unroll 4
    for (int bit = 1; bit < kLongestShift<V>; bit *= 2) {
      x = select((count & V(bit)) == V(0), x, shift(x, bit));
    }
    return x;
  }
}

/// The neighbour of `from` on the side of `to`, for the bits of floating-point numbers with that
/// `sign` bit. Integers serve also where a device takes subnormal numbers as zero.
template <IntegerLanes U>
RUSHLIGHT_INLINE U step_towards(const U& from, const U& to, Element<U> sign) {
  const U size = from & U(sign - 1);
  const U wanted_size = to & U(sign - 1);
  const Mask<U> grows = (((from ^ to) & U(sign)) == U(0)) & (size < wanted_size);
  const U neighbour =
      select(size == U(0), (to & U(sign)) | U(1), select(grows, from + U(1), from - U(1)));
  return select((from == to) | ((size | wanted_size) == U(0)), to, neighbour);
}

template <RealLanes V>
RUSHLIGHT_INLINE V unless_either_is_nan(const V& a, const V& b, const V& result) {
  return select(is_nan(a) | is_nan(b), V(Format<V>::kNan), result);
}

}  // namespace detail

template <IntegerLanes V>
RUSHLIGHT_INLINE V bitwise_left_shift(const V& x, const V& count) {
  const auto shift = [](const V& bits, const auto& by) { return bits << by; };
  return select(detail::shifts_all_out(count), V(0), detail::shift_by_lanes(x, count, shift));
}

template <IntegerLanes V>
RUSHLIGHT_INLINE V bitwise_right_shift(const V& x, const V& count) {
  const auto shift = [](const V& bits, const auto& by) { return bits >> by; };
  return select(detail::shifts_all_out(count), select(x < V(0), ~V(0), V(0)),
                detail::shift_by_lanes(x, count, shift));
}

template <Lanes V>
RUSHLIGHT_INLINE Mask<V> signbit(const V& x) {
  if constexpr (RealLanes<V>) {
    return has_sign_bit(x);
  } else {
    return x < V(0);
  }
}

template <RealLanes V>
RUSHLIGHT_INLINE V copysign(const V& x, const V& sign) {
  using U = Unsigned<V>;
  constexpr auto kSign = Format<V>::kSignMask;
  return bit_cast<V>((bit_cast<U>(x) & U(~kSign)) | (bit_cast<U>(sign) & U(kSign)));
}

template <RealLanes V>
RUSHLIGHT_INLINE V next_float(const V& from, const V& to) {
  using U = Unsigned<V>;
  const U bits = detail::step_towards(bit_cast<U>(from), bit_cast<U>(to), Format<V>::kSignMask);
  return detail::unless_either_is_nan(from, to, bit_cast<V>(bits));
}

template <RealLanes V>
RUSHLIGHT_INLINE V next_float16(const V& from, const V& to) {
  const auto bits =
      detail::step_towards(math::to_float16(from), math::to_float16(to), half_format::kSign);
  return detail::unless_either_is_nan(from, to, math::from_float16<V>(bits));
}

template <RealLanes V>
RUSHLIGHT_INLINE V next_bfloat16(const V& from, const V& to) {
  using U = Unsigned<V>;
  const U bits =
      detail::step_towards(bit_cast<U>(from) >> 16, bit_cast<U>(to) >> 16, half_format::kSign);
  return detail::unless_either_is_nan(from, to, from_bfloat16<V>(bits));
}

/// x * 2^n, with one rounding if `n` is whole.
template <RealLanes V>
RUSHLIGHT_INLINE V times_power_of_two(const V& x, const V& n) {
  using F = Format<V>;
  const V whole = round_to_even(n);
  const Scaled<V> parts = split(x);
  const V rest = select(is_infinite(n), n, n - whole);
  const auto with_rest = [&] {
    return parts.fraction * exp(rest * std::numbers::ln2_v<Element<V>>);
  };
  const V fraction = where_needed(rest != V(0), with_rest, parts.fraction);
  // The first factor leaves a normal number, so only the second rounds.
  const V exponent = parts.exponent + whole;
  const V first = larger(smaller(exponent, F::kBias), 2 - F::kBias);
  const V second = larger(smaller(exponent - first, 2), -2 * F::kDigits);
  return fraction * power_of_two(first) * power_of_two(second);
}

/// Reads only the real part of `n`.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> times_power_of_two(const Complex<V>& z, const Complex<V>& n) {
  return {times_power_of_two(z.re, n.re), times_power_of_two(z.im, n.re)};
}

template <RealLanes V>
RUSHLIGHT_INLINE V frexp_mantissa(const V& x) {
  return split(x).fraction * 0.5;
}
template <RealLanes V>
RUSHLIGHT_INLINE V frexp_exponent(const V& x) {
  return select(is_finite(x) & (x != V(0)), split(x).exponent + 1, V(0));
}

template <RealLanes V>
RUSHLIGHT_INLINE Signed<V> to_bit_pattern(const V& x) {
  return bit_cast<Signed<V>>(x);
}
template <IntegerLanes V>
RUSHLIGHT_INLINE auto from_bit_pattern(const V& bits) {
  using Real = std::conditional_t<sizeof(Element<V>) == 4, float, double>;
  return bit_cast<typename V::template With<Real>>(bits);
}

}  // namespace rushlight::math
