#pragma once

// The circular functions of a real number, and their inverses.

#include <numbers>

#include "math/division.h"

namespace rushlight::math {

/// The angle quadrant * pi / 2 + rest, where |rest| < 0.8. Only two bits of `quadrant` count.
template <RealLanes V>
struct Angle {
  /// Up to here, three words of pi / 2 are enough to reduce an angle.
  static constexpr Element<V> kOrdinary = Format<V>::kSingle ? 0x1p17 : 0x1p38;

  Unsigned<V> quadrant;
  DoubleWord<V> rest;
};

/// The angle that is the fraction 0.`high` `low`, in binary, of a full turn.
template <RealLanes V>
RUSHLIGHT_INLINE Angle<V> angle_from_turns(const Unsigned<V>& high, const Unsigned<V>& low) {
  using F = Format<V>;
  using T = Element<V>;
  using Bits = typename F::Bits;
  const Unsigned<V> quadrant = (high + (F::kSignMask >> 2)) >> (F::kWidth - 2);
  const Unsigned<V> rest = high - (quadrant << (F::kWidth - 2));

  // The two words are cut in three pieces that convert exactly.
  constexpr int kCut = F::kWidth / 3;
  constexpr Bits kCutUnit = Bits{1} << kCut;
  constexpr T kWordUnit = T{0.5} / static_cast<T>(F::kSignMask);
  const V top = from_small_integer<V>(bit_cast<Signed<V>>(rest) >> kCut) * T{kCutUnit};
  const V middle =
      from_small_integer<V>(((rest & (kCutUnit - 1)) << kCut) | (low >> (F::kWidth - kCut)));
  const V bottom = from_small_integer<V>(low & (~Bits{0} >> kCut));
  const DoubleWord<V> upper = ordered_sum(top, middle * (1 / T{kCutUnit}));
  const DoubleWord<V> sum = ordered_sum(upper.high, multiply_add(bottom, kWordUnit, upper.low));

  constexpr T kUnitHigh = 4 * kWordUnit * F::kHalfPi[0];
  constexpr T kUnitLow = 4 * kWordUnit * F::kHalfPi[1];
  const DoubleWord<V> product = exact_product(sum.high, kUnitHigh);
  return {quadrant,
          {product.high,
           multiply_add(sum.high, kUnitLow, multiply_add(sum.low, kUnitHigh, product.low))}};
}

/// Three words of 2 / pi, after skipping some bits of its fraction. Minus a quarter of a word is
/// the least that can be skipped. The table is shifted by selections: some GPU compilers take
/// minutes over an indexed one.
template <RealLanes V, class U = Unsigned<V>>
RUSHLIGHT_INLINE std::array<U, 3> two_over_pi_from(const U& skipped) {
  using F = Format<V>;
  constexpr int kCount = std::extent_v<decltype(F::kTwoOverPiBits)>;
  const U start = skipped + U(F::kWidth / 4);
  std::array<U, kCount> words;
  for (int i = 0; i < kCount; ++i) words[i] = F::kTwoOverPiBits[i];
  for (int step = (kCount - 3) / 2; step > 0; step /= 2) {
    const Mask<V> stay = (start & U(step * F::kWidth)) == U(0);
    for (int i = 0; i < step + 3; ++i) words[i] = select(stay, words[i], words[i + step]);
  }
  const U shift = start & U(F::kWidth - 1);
  const auto joined = [&](int i) {
    return (words[i] << shift) | (words[i + 1] >> 1 >> (U(F::kWidth - 1) - shift));
  };
  return {joined(0), joined(1), joined(2)};
}

/// The quadrant, held as `Format::kShifter` leaves it, and the two words of the rest. This is Payne
/// and Hanek's method: the bits of 2 / pi that would only give whole turns are skipped.
template <RealLanes V>
RUSHLIGHT_RARE std::array<V, 3> reduce_large_angle(V size) {
  using F = Format<V>;
  using U = Unsigned<V>;
  const U bits = bit_cast<U>(size);
  const U digits = (bits & F::kFractionMask) | (F::kFractionMask + 1);
  const std::array<U, 3> words =
      two_over_pi_from<V>((bits >> F::kFractionBits) - U(F::kBias + F::kFractionBits + 2));
  const U middle = digits * words[1];
  const U low = middle + multiply_high(digits, words[2]);
  const U high =
      digits * words[0] + multiply_high(digits, words[1]) + select(low < middle, U(1), U(0));
  const Angle<V> angle = angle_from_turns<V>(high, low);
  return {bit_cast<V>(bit_cast<U>(V(F::kShifter)) + angle.quadrant),
          select(size < F::kInfinity, angle.rest.high, F::kNan), angle.rest.low};
}

/// Reduces an angle that is not negative. The rest is NaN if the angle is not finite.
template <RealLanes V>
RUSHLIGHT_INLINE Angle<V> reduce_angle(const V& size) {
  using F = Format<V>;
  const V shifted = multiply_add(size, 2 * std::numbers::inv_pi_v<Element<V>>, F::kShifter);
  const V count = shifted - F::kShifter;
  const DoubleWord<V> second = exact_product(count, -F::kHalfPi[1]);
  const DoubleWord<V> rest = ordered_sum(residual(size, count, F::kHalfPi[0]), second.high);
  const V low = rest.low + multiply_add(count, -F::kHalfPi[2], second.low);
  const std::array<V, 3> parts =
      where_needed<V, 3>(size > Angle<V>::kOrdinary, [&] { return reduce_large_angle(size); },
                         {shifted, rest.high, low});
  return {bit_cast<Unsigned<V>>(parts[0]), {parts[1], parts[2]}};
}

template <RealLanes V>
struct SinCos {
  V sin;
  V cos;
};

template <RealLanes V>
RUSHLIGHT_INLINE SinCos<V> sin_cos(const Angle<V>& angle) {
  using F = Format<V>;
  using U = Unsigned<V>;
  const V high = angle.rest.high;
  const V low = angle.rest.low;
  const V square = high * high;
  const V sine = high + multiply_add(high * square, polynomial(square, F::kSin), low);
  const V cosine = multiply_add(square, polynomial(square, F::kCos), -high * low) + 1;
  const Mask<V> even = (angle.quadrant & U(1)) == U(0);
  return {flip_sign(select(even, sine, cosine), angle.quadrant << (F::kWidth - 2)),
          flip_sign(select(even, cosine, sine), (angle.quadrant + U(1)) << (F::kWidth - 2))};
}

template <RealLanes V>
RUSHLIGHT_INLINE SinCos<V> sin_cos(const V& x) {
  const SinCos<V> of_size = sin_cos(reduce_angle(magnitude(x)));
  return {flip_sign(of_size.sin, x), of_size.cos};
}

template <RealLanes V>
RUSHLIGHT_INLINE V sin(const V& x) {
  return sin_cos(x).sin;
}

template <RealLanes V>
RUSHLIGHT_INLINE V cos(const V& x) {
  return sin_cos(x).cos;
}

/// The angle in [0, pi] of a point in the upper half plane. `slope` is the smaller of the
/// magnitudes of its coordinates over the larger; `steep` says that y's is the larger, and `left`
/// that x < 0.
template <RealLanes V>
RUSHLIGHT_INLINE V angle_from_slope(const V& slope, const Mask<V>& steep, const Mask<V>& left) {
  using F = Format<V>;
  const V quarters = select(steep, V(1), select(left, V(2), 0));
  const V t = select(steep ^ left, -slope, slope);
  const V square = t * t;
  // One chain: near the diagonal, the sums of the odd and of the even terms would cancel.
  const V tail = multiply_add(t * square, horner<0, 1>(square, F::kAtan), quarters * F::kHalfPi[1]);
  return multiply_add(quarters, F::kHalfPi[0], t + tail);
}

template <RealLanes V>
RUSHLIGHT_INLINE V atan2(const V& y, const V& x) {
  const V across = magnitude(x);
  const V up = magnitude(y);
  const Mask<V> steep = up > across;
  const V ratio = divide(select(steep, across, up), select(steep, up, across));
  // Two zeros lie on the axis, and two infinities on the diagonal.
  const V slope = select(up == across, select(up == V(0), V(0), 1), ratio);
  return flip_sign(angle_from_slope(slope, steep, has_sign_bit(x)), y);
}

}  // namespace rushlight::math
