#pragma once

// The exponential and the hyperbolic functions of a real number. docs/accuracy.md has their errors.

#include <numbers>

#include "math/division.h"

namespace rushlight::math {

/// x = exponent * log(2) + rest, where |rest| < 0.347.
template <RealLanes V>
struct ExpArgument {
  /// Below this magnitude, e^x / 2 and e^-x / 2 are normal numbers.
  static constexpr Element<V> kOrdinary = Format<V>::kSingle ? 86 : 707;
  /// Beyond this one, e^x times any number but zero overflows, and e^-x is as good as zero.
  static constexpr Element<V> kSaturated = Format<V>::kSingle ? 200 : 1500;

  RUSHLIGHT_INLINE explicit ExpArgument(const V& x) {
    using F = Format<V>;
    exponent = multiply_add(x, std::numbers::log2e_v<Element<V>>, F::kShifter) - F::kShifter;
    rest_high = multiply_add(exponent, -F::kLn2[0], x);
    rest_low = exponent * -F::kLn2[1];
    rest = rest_high + rest_low;
  }

  /// For an `x.low` below 2^-12.
  RUSHLIGHT_INLINE explicit ExpArgument(const DoubleWord<V>& x) : ExpArgument(x.high) {
    rest_low = rest_low + x.low;
    rest = rest_high + rest_low;
  }

  RUSHLIGHT_INLINE ExpArgument(const V& whole, const DoubleWord<V>& parts)
      : exponent(whole), rest(rounded(parts)), rest_high(parts.high), rest_low(parts.low) {}

  /// e^rest - 1 - rest_high.
  RUSHLIGHT_INLINE V tail() const {
    return multiply_add(rest * rest, polynomial(rest, Format<V>::kExpm1), rest_low);
  }
  /// e^rest.
  RUSHLIGHT_INLINE V fraction() const { return rest_high + tail() + 1; }
  /// The same before its last roundings.
  RUSHLIGHT_INLINE DoubleWord<V> fraction_in_words() const {
    const DoubleWord<V> lead = ordered_sum(V(1), rest_high);
    return {lead.high, lead.low + tail()};
  }

  V exponent;
  V rest;
  /// `rest` before it is rounded.
  V rest_high;
  V rest_low;
};

/// e^x for any x, saturating at `ExpArgument::kSaturated`.
template <RealLanes V>
RUSHLIGHT_INLINE Scaled<V> scaled_exp(const V& x) {
  const V limit = ExpArgument<V>::kSaturated;
  const ExpArgument<V> argument(select(magnitude(x) > limit, flip_sign(limit, x), x));
  return {argument.fraction(), argument.exponent};
}

/// factor * e^x * 2^shift, with no overflow or underflow on the way.
template <RealLanes V>
RUSHLIGHT_RARE V times_exp(V factor, V x, Element<V> shift) {
  const Scaled<V> parts = split(factor);
  const Scaled<V> power = scaled_exp(x);
  return scale(parts.fraction * power.fraction, parts.exponent + power.exponent + shift);
}

/// The same for an exponent in two words.
template <RealLanes V>
RUSHLIGHT_INLINE V times_exp(const V& factor, const DoubleWord<V>& x) {
  const DoubleWord<V> sum = exact_sum(x.high, x.low);
  const Mask<V> fits = (magnitude(x.high) < ExpArgument<V>::kSaturated) & is_finite(factor);
  return times_exp(select(fits, multiply_add(factor, sum.low, factor), factor),
                   select(fits, sum.high, x.high), 0);
}

/// e^x, given its `argument` and that one's `fraction`. Only the size of `x` counts.
template <RealLanes V>
RUSHLIGHT_INLINE V exp_of_parts(const V& x, const ExpArgument<V>& argument, const V& fraction) {
  // This is no call to `times_exp`, since masked inputs of a softmax come here all the time.
  const auto extreme = [&] {
    const V limit = ExpArgument<V>::kSaturated;
    const V bounded =
        select(x > limit, V(Format<V>::kInfinity), select(x < -limit, V(0), fraction));
    return scale(bounded, argument.exponent);
  };
  return where_needed(magnitude(x) > ExpArgument<V>::kOrdinary, extreme,
                      fraction * power_of_two(argument.exponent));
}

template <RealLanes V>
RUSHLIGHT_INLINE V exp(const V& x) {
  const ExpArgument<V> argument(x);
  return exp_of_parts(x, argument, argument.fraction());
}

template <RealLanes V>
RUSHLIGHT_INLINE V exp(const DoubleWord<V>& x) {
  const ExpArgument<V> argument(x);
  return exp_of_parts(x.high, argument, rounded(argument.fraction_in_words()));
}

template <RealLanes V>
RUSHLIGHT_INLINE V exp2(const V& x) {
  const V whole = round_to_even(x);
  const V rest = x - whole;
  const ExpArgument<V> argument(whole, {rest * Format<V>::kLn2[0], rest * Format<V>::kLn2[1]});
  return exp_of_parts(x * std::numbers::ln2_v<Element<V>>, argument, argument.fraction());
}

/// e^x - 1.
template <RealLanes V>
RUSHLIGHT_INLINE V expm1(const V& x) {
  const ExpArgument<V> argument(x);
  const V power = power_of_two(argument.exponent);
  const V lead = multiply_add(power, argument.rest_high, power - 1);
  const V result = copy_sign(multiply_add(power, argument.tail(), lead), x);
  return where_needed(
      magnitude(x) > ExpArgument<V>::kOrdinary, [&] { return times_exp(V(1), x, 0) - 1; }, result);
}

/// 1 / (1 + e^-x).
template <RealLanes V>
RUSHLIGHT_INLINE V sigmoid(const V& x) {
  const V small = exp(-magnitude(x));
  return rounded_quotient<V>({select(x < V(0), small, 1), kNothing<V>}, ordered_sum(V(1), small));
}

/// gradient * rate^2 * sigmoid'(rate * x): the slope of sigmoid at the rate 1, and of tanh at 2.
/// Their values would not do, since those round to 1 long before the slope vanishes.
template <RealLanes V>
RUSHLIGHT_INLINE V logistic_backward(const V& gradient, const V& x, const V& rate) {
  const V small = exp(-magnitude(x) * rate);
  return gradient * (small * (rate * rate) / multiply_add(small, small + 2, 1));
}

template <RealLanes V>
struct SinhCosh {
  V sinh;
  V cosh;
};

/// For |x| up to `ExpArgument::kOrdinary`. It uses the addition formulas, which need no division
/// and do not cancel near zero.
template <RealLanes V>
RUSHLIGHT_INLINE SinhCosh<V> sinh_cosh_ordinary(const V& x) {
  const ExpArgument<V> argument(magnitude(x));
  const V up = power_of_two(argument.exponent, -1);
  const V down = power_of_two(-argument.exponent, -1);
  const V whole_sinh = up - down;
  const V whole_cosh = up + down;
  const V square = argument.rest * argument.rest;
  const V cosh_tail = square * polynomial(square, Format<V>::kCosh);
  const V sinh_tail =
      multiply_add(square * argument.rest, polynomial(square, Format<V>::kSinh), argument.rest_low);
  const V sinh_small = multiply_add(whole_sinh, cosh_tail, whole_cosh * sinh_tail);
  const V cosh_small =
      multiply_add(whole_cosh, cosh_tail, multiply_add(whole_sinh, sinh_tail, down));
  return {flip_sign(whole_sinh + multiply_add(whole_cosh, argument.rest_high, sinh_small), x),
          up + multiply_add(whole_sinh, argument.rest_high, cosh_small)};
}

template <RealLanes V>
RUSHLIGHT_INLINE V sinh(const V& x) {
  const auto large = [&] { return times_exp(flip_sign(V(1), x), magnitude(x), -1); };
  return where_needed(magnitude(x) > ExpArgument<V>::kOrdinary, large, sinh_cosh_ordinary(x).sinh);
}

template <RealLanes V>
RUSHLIGHT_INLINE V cosh(const V& x) {
  const auto large = [&] { return times_exp(V(1), magnitude(x), -1); };
  return where_needed(magnitude(x) > ExpArgument<V>::kOrdinary, large, sinh_cosh_ordinary(x).cosh);
}

/// From here on, tanh rounds to 1.
template <RealLanes V>
inline constexpr Element<V> kFlatTanh = 22;

template <RealLanes V>
RUSHLIGHT_INLINE V tanh(const V& x) {
  const V size = magnitude(x);
  const V square = x * x;
  const V near = multiply_add(size * square, polynomial(square, Format<V>::kTanh), size);
  const ExpArgument<V> argument(smaller(size, kFlatTanh<V>) * 2);
  const V sum = multiply_add(argument.fraction(), power_of_two(argument.exponent), 1);
  const V far = V(1) - divide_moderate(V(2), sum);
  return flip_sign(select(size > V(0.625), far, near), x);
}

}  // namespace rushlight::math
