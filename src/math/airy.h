#pragma once

// The Airy function Ai and its slope. Far from the origin they are functions of z = 2/3 |x|^(3/2),
// whose absolute error becomes their relative one.

#include "math/airy_coefficients.h"
#include "math/exponential.h"
#include "math/hankel.h"

namespace rushlight::math {
namespace detail {

/// The angle z, from three words of each factor of its count of turns, x / (3 pi) * sqrt(x). It is
/// right to the last place while z is below the square of 1 / epsilon.
template <RealLanes V>
RUSHLIGHT_INLINE Angle<V> reduce_airy_angle(const V& x) {
  using F = Format<V>;
  constexpr auto& kRate = AiryCoefficients<Element<V>>::kTurnRate;
  const DoubleWord<V> lead = exact_product(x, kRate[0]);
  const DoubleWord<V> second = exact_product(x, kRate[1]);
  const DoubleWord<V> middle = exact_sum(lead.low, second.high);
  const V rate[] = {lead.high, middle.high, multiply_add(x, kRate[2], middle.low + second.low)};

  const V high = sqrt_moderate(x);
  const V excess = residual(x, high, high);
  const V low = excess / (high + high);
  const V root[] = {high, low, (residual(excess, low, high + high) - low * low) / (high + high)};

  const DoubleWord<V> a = exact_product(rate[0], root[0]);
  const DoubleWord<V> b = exact_product(rate[0], root[1]);
  const DoubleWord<V> c = exact_product(rate[1], root[0]);
  const V least = b.low + c.low + rate[0] * root[2] + rate[1] * root[1] + rate[2] * root[0];
  DoubleWord<V> turns{a.high - round_to_even(a.high), 0};
  for (const V& part : {a.low, b.high, c.high, least}) {
    turns = turns + DoubleWord<V>{part - round_to_even(part), kNothing<V>};
  }
  const V shifted = multiply_add(turns.high, 4, F::kShifter);
  const V quarters = multiply_add(turns.high, 4, F::kShifter - shifted);
  return {bit_cast<Unsigned<V>>(shifted),
          double_word<V>(F::kHalfPi) * DoubleWord<V>{quarters, turns.low * 4}};
}

/// Ai(-x) or Ai'(-x), for x beyond 2.
template <RealLanes V>
RUSHLIGHT_INLINE V airy_wave(const V& x, bool slope) {
  using A = AiryCoefficients<Element<V>>;
  using F = Format<V>;
  // Long before this bound, nothing of the angle is left.
  const V bounded = smaller(x, F::kModerate);
  const V fourth_root = sqrt_moderate(sqrt(x));
  const SinCos<V> wave = hankel_wave(  //
      bounded * square_root(bounded) * (2 * F::kThird[0]), reduce_airy_angle(bounded),
      slope ? V(1) : fourth_root, slope ? A::kAiSlopeModulus : A::kAiModulus,
      slope ? A::kAiSlopePhase : A::kAiPhase);
  return select(x < F::kInfinity, slope ? wave.sin * fourth_root : wave.cos, slope ? F::kNan : 0);
}

/// Ai(x) or Ai'(x), for x beyond 2.
template <RealLanes V>
RUSHLIGHT_INLINE V airy_decay(const V& x, bool slope) {
  using A = AiryCoefficients<Element<V>>;
  constexpr Element<V> kVanishing = 128;
  const V bounded = smaller(x, kVanishing);
  const V root = sqrt_moderate(bounded);
  const DoubleWord<V> z = DoubleWord<V>{root, residual(bounded, root, root) / (root + root)} *
                          (bounded * 2) * double_word<V>(Format<V>::kThird);
  const V series = hankel_decay(z.high, slope ? A::kAiSlopeDecay : A::kAiDecay);
  const V fourth_root = sqrt_moderate(root);
  return (slope ? series * fourth_root : divide_moderate(series, fourth_root)) * exp(-z);
}

template <RealLanes V>
RUSHLIGHT_SHARED V airy(V x, bool slope) {
  using A = AiryCoefficients<Element<V>>;
  // Around the end of the right interval the terms have one sign.
  const V near = select(x < V(0), polynomial(x + 1, slope ? A::kAiSlopeLeft : A::kAiLeft),
                        polynomial(x - 2, slope ? A::kAiSlopeRight : A::kAiRight));
  const V right = where_needed(x > V(2), [&] { return airy_decay(x, slope); }, near);
  return where_needed(x < V(-2), [&] { return airy_wave(-x, slope); }, right);
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_INLINE V special_airy_ai(const V& x) {
  return detail::airy(x, /*slope=*/false);
}

template <RealLanes V>
RUSHLIGHT_INLINE V airy_ai_slope(const V& x) {
  return detail::airy(x, /*slope=*/true);
}

}  // namespace rushlight::math
