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

/// The angle pi * size, reduced without error. `size` is not negative.
template <RealLanes V>
RUSHLIGHT_INLINE Angle<V> reduce_half_turns(const V& size) {
  using F = Format<V>;
  const V quarters = multiply_add(round_to_even(size * 0.5), -2, size) * 2;
  const V shifted = quarters + F::kShifter;
  return {bit_cast<Unsigned<V>>(shifted),
          double_word<V>(F::kHalfPi) * (quarters - (shifted - F::kShifter))};
}

template <class Number>
struct SinCos {
  Number sin;
  Number cos;
};

/// Those of an angle's rest, each as its first term and the sum of the others.
template <RealLanes V>
RUSHLIGHT_INLINE SinCos<DoubleWord<V>> sin_cos_terms(const DoubleWord<V>& rest) {
  using F = Format<V>;
  const V square = rest.high * rest.high;
  return {{rest.high, multiply_add(rest.high * square, polynomial(square, F::kSin), rest.low)},
          {1, multiply_add(square, polynomial(square, F::kCos), -rest.high * rest.low)}};
}

/// The same in normalized words, for a quotient. The cosine's second term is added exactly.
template <RealLanes V>
RUSHLIGHT_INLINE SinCos<DoubleWord<V>> sin_cos_in_words(const DoubleWord<V>& rest) {
  using F = Format<V>;
  const V square = rest.high * rest.high;
  const DoubleWord<V> lead = ordered_sum(V(1), square * F::kCos[0]);
  const V tail = multiply_add(square * square, horner<1, 1>(square, F::kCos),
                              multiply_add(-rest.high, rest.low, lead.low));
  return {normalized(sin_cos_terms(rest).sin), ordered_sum(lead.high, tail)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_in_even_quadrant(const Angle<V>& angle) {
  return (angle.quadrant & Unsigned<V>(1)) == Unsigned<V>(0);
}

template <RealLanes V>
RUSHLIGHT_INLINE SinCos<V> sin_cos(const Angle<V>& angle) {
  using F = Format<V>;
  using U = Unsigned<V>;
  const SinCos<DoubleWord<V>> terms = sin_cos_terms(angle.rest);
  const V sine = rounded(terms.sin);
  const V cosine = rounded(terms.cos);
  const Mask<V> even = is_in_even_quadrant(angle);
  return {flip_sign(select(even, sine, cosine), angle.quadrant << (F::kWidth - 2)),
          flip_sign(select(even, cosine, sine), (angle.quadrant + U(1)) << (F::kWidth - 2))};
}

template <RealLanes V>
RUSHLIGHT_INLINE SinCos<V> sin_cos(const V& x) {
  const SinCos<V> of_size = sin_cos(reduce_angle(magnitude(x)));
  return {flip_sign(of_size.sin, x), of_size.cos};
}

/// `sin_cos`, for the functions whose time goes elsewhere.
template <RealLanes V>
RUSHLIGHT_SHARED SinCos<V> shared_sin_cos(V x) {
  return sin_cos(x);
}

/// Those of pi * x.
template <RealLanes V>
RUSHLIGHT_INLINE SinCos<V> sin_cos_pi(const V& x) {
  const SinCos<V> of_size = sin_cos(reduce_half_turns(magnitude(x)));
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

template <RealLanes V>
RUSHLIGHT_INLINE V tan(const V& x) {
  const Angle<V> angle = reduce_angle(magnitude(x));
  const auto [sine, cosine] = sin_cos_in_words(angle.rest);
  const Mask<V> even = is_in_even_quadrant(angle);
  const V quotient = rounded_quotient(select(even, sine, cosine), select(even, cosine, sine));
  return select(magnitude(x) < Format<V>::kTiny, x,
                flip_sign(select(even, quotient, -quotient), x));
}

/// sin(pi x) / (pi x).
template <RealLanes V>
RUSHLIGHT_INLINE V sinc(const V& x) {
  using F = Format<V>;
  const V size = magnitude(x);
  const Angle<V> angle = reduce_half_turns(size);
  const SinCos<DoubleWord<V>> terms = sin_cos_terms(angle.rest);
  const DoubleWord<V> sine = normalized(select(is_in_even_quadrant(angle), terms.sin, terms.cos));
  // Larger numbers are whole, so their sine is zero and any divisor will do.
  const DoubleWord<V> arc = double_word<V>(F::kHalfPi) * (smaller(size, 1 / F::kEpsilon) * 2);
  const V quotient = flip_sign(rounded_quotient(sine, arc), angle.quadrant << (F::kWidth - 2));
  return select(size < F::kEpsilon, V(1), quotient);
}

/// A number whose arcsine the polynomial gives: |x| itself up to 1 / 2, and beyond that the sine of
/// half of acos(|x|).
template <RealLanes V>
struct ArcsineArgument {
  RUSHLIGHT_INLINE explicit ArcsineArgument(const V& x)
      : is_halved(magnitude(x) > V(0.5)),
        square(select(is_halved, multiply_add(magnitude(x), -0.5, 0.5), x * x)),
        lead(select(is_halved, sqrt(square) * 2, magnitude(x))) {}

  /// quarters * pi / 2 + the angle, which is asin(|x|) or acos(|x|), with the sign of `t`.
  RUSHLIGHT_INLINE V turned(const V& quarters, const V& t) const {
    using F = Format<V>;
    const DoubleWord<V> sum = ordered_sum(quarters * F::kHalfPi[0], t);
    return sum.high + multiply_add(t * square, polynomial(square, F::kAsin),
                                   multiply_add(quarters, F::kHalfPi[1], sum.low));
  }

  Mask<V> is_halved;
  V square;
  /// The first term of the angle.
  V lead;
};

template <RealLanes V>
RUSHLIGHT_INLINE V asin(const V& x) {
  const ArcsineArgument<V> argument(x);
  return flip_sign(argument.turned(select(argument.is_halved, V(1), 0),
                                   select(argument.is_halved, -argument.lead, argument.lead)),
                   x);
}

template <RealLanes V>
RUSHLIGHT_INLINE V acos(const V& x) {
  const ArcsineArgument<V> argument(x);
  return argument.turned(select(argument.is_halved, select(x < V(0), V(2), 0), 1),
                         select(argument.is_halved, flip_sign(argument.lead, x), -x));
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

template <RealLanes V>
RUSHLIGHT_INLINE V atan(const V& x) {
  const V size = magnitude(x);
  const Mask<V> steep = size > V(1);
  const V slope = select(steep, divide_moderate(V(1), smaller(size, Format<V>::kModerate)), size);
  return flip_sign(angle_from_slope(slope, steep, size < V(0)), x);
}

/// As in PyTorch, it is zero for -0.
template <RealLanes V>
RUSHLIGHT_INLINE V angle(const V& x) {
  return select(x < V(0), V(2 * Format<V>::kHalfPi[0]), select(is_nan(x), x, 0));
}

}  // namespace rushlight::math
