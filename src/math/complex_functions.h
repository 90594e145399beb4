#pragma once

// Exponentials, logarithms and the root of a complex number, with the branch cuts and special
// values of C's Annex G. Each part of a result is accurate by itself, however small it is beside
// the other, unless a part of the argument is subnormal.

#include "math/complex.h"
#include "math/exponential.h"
#include "math/logarithm.h"
#include "math/trigonometric.h"

namespace rushlight::math {
namespace detail {

/// log(|z| * 2^shift).
template <RealLanes V>
RUSHLIGHT_SHARED V log_of_modulus(const Complex<V>& z, Element<V> shift) {
  constexpr Element<V> kRescaling = 4 * Format<V>::kModerateExponent;
  const V size = larger(magnitude(z.re), magnitude(z.im));
  const V factor = moderator(size);
  const V big = size * factor;
  const V small = smaller(magnitude(z.re), magnitude(z.im)) * factor;
  const DoubleWord<V> first = exact_product(big, big);
  const DoubleWord<V> second = exact_product(small, small);
  const V norm = first.high + second.high;
  const V exponent = split_near_one(norm).exponent;

  // norm - 2^exponent, from exact pieces: near the unit circle almost all of it cancels.
  const DoubleWord<V> less = ordered_sum(-power_of_two(exponent), first.high);
  const DoubleWord<V> highs = exact_sum(less.high, second.high);
  const DoubleWord<V> lows = exact_sum(first.low, second.low);
  const V excess = (highs.high + (highs.low + less.low)) + lows.high + lows.low;

  const V total =
      exponent + by_range(size, 2 * shift - kRescaling, 2 * shift, 2 * shift + kRescaling);
  const V result = log_of_parts(excess * power_of_two(-exponent), total, V(kNothing<V>)) * 0.5;
  const V squares = z.re * z.re + z.im * z.im;
  const auto special = [&] {
    return select(is_infinite(z), V(Format<V>::kInfinity), special_log(squares));
  };
  return where_needed(!(is_finite(z) & (norm > V(0))), special, result);
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_SHARED Complex<V> exp(const Complex<V>& z) {
  const SinCos<V> turn = shared_sin_cos(z.im);
  const auto extreme = [&] {
    const Complex<V> w{times_exp(turn.cos, z.re, 0),
                       select(z.im == V(0), z.im, times_exp(turn.sin, z.re, 0))};
    const Complex<V> limit{larger(z.re, 0),
                           select(z.re > V(0), V(Format<V>::kNan), flip_sign(V(0), z.im))};
    return select(is_infinite(z.re) & !is_finite(z.im), limit, w);
  };
  const ExpArgument<V> argument(z.re);
  const V modulus = argument.fraction() * power_of_two(argument.exponent);
  return where_needed(!(magnitude(z.re) <= ExpArgument<V>::kOrdinary), extreme,
                      Complex<V>{turn.cos, turn.sin} * modulus);
}

template <RealLanes V>
RUSHLIGHT_SHARED V angle(const Complex<V>& z) {
  return atan2(z.im, z.re);
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> log(const Complex<V>& z) {
  return {detail::log_of_modulus(z, 0), angle(z)};
}

template <RealLanes V>
RUSHLIGHT_SHARED Complex<V> sqrt(const Complex<V>& z) {
  const V infinity = Format<V>::kInfinity;
  const V up = magnitude(z.im);
  const V size = magnitude(z.re) + up;
  const V factor = moderator(size);
  const V x = magnitude(z.re) * factor;
  const V y = up * factor;
  // The larger part comes without cancellation, and the smaller from 2 * major * minor = up.
  const V major =
      sqrt_moderate((x + sqrt_moderate(multiply_add(x, x, y * y))) * 0.5) * root_restorer(size);
  const auto special = [&] {
    const V limit = select(is_infinite(z), infinity, size);
    return Complex<V>{limit, select(is_infinite(z.im), infinity, select(is_nan(size), size, 0))};
  };
  const Complex<V> parts = where_needed(!(is_finite(z) & (size > V(0))), special,
                                        Complex<V>{major, divide(up, major + major)});
  const Mask<V> left = z.re < V(0);
  return {select(left, parts.im, parts.re), flip_sign(select(left, parts.re, parts.im), z.im)};
}

/// `divide`, for the functions whose time goes elsewhere.
template <RealLanes V>
RUSHLIGHT_SHARED Complex<V> shared_divide(const Complex<V>& z, const Complex<V>& w) {
  return divide(z, w);
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> exp2(const Complex<V>& z) {
  // With the whole part of the power set aside, its product with log(2) loses nothing.
  constexpr Element<V> kLimit = 3 * (Format<V>::kBias - 2);
  const V whole = select(magnitude(z.re) < kLimit, round_to_even(z.re), 0);
  const Complex<V> w = exp(Complex<V>{z.re - whole, z.im} * std::numbers::ln2_v<Element<V>>);
  return {scale(w.re, whole), scale(w.im, whole)};
}

/// The real part of e^z - unit, given that of e^z, where `unit` is 1 or -1. Where the two may
/// cancel it is expm1(x) cos(y) + (cos(y) - unit).
template <RealLanes V>
RUSHLIGHT_SHARED V real_exp_less(const Complex<V>& z, V real_exp, V unit) {
  const Mask<V> near = magnitude(real_exp - unit) < V(0.75);
  const auto careful = [&] {
    const SinCos<V> turn = shared_sin_cos(z.im);
    const V gap =
        select(turn.cos * unit > V(0.5), -turn.sin * turn.sin / (turn.cos + unit), turn.cos - unit);
    return multiply_add(expm1(z.re), turn.cos, gap);
  };
  return where_needed(near & (magnitude(z.re) < V(1)), careful, real_exp - unit);
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> expm1(const Complex<V>& z) {
  const Complex<V> w = exp(z);
  return {real_exp_less(z, w.re, V(1)), w.im};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> sigmoid(const Complex<V>& z) {
  const Mask<V> left = z.re < V(0);
  const Complex<V> mirror = select(left, z, -z);
  const Complex<V> small = exp(mirror);
  return shared_divide(select(left, small, {1, 0}),
                       {real_exp_less(mirror, small.re, V(-1)), small.im});
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> log2(const Complex<V>& z) {
  return log(z) * Format<V>::kLog2E[0];
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> log10(const Complex<V>& z) {
  return log(z) * Format<V>::kLog10E[0];
}

template <RealLanes V>
RUSHLIGHT_SHARED Complex<V> log1p(const Complex<V>& z) {
  // |1 + z|^2 - 1 = 2 x + x^2 + y^2, from exact pieces: on the circle around -1 they cancel.
  const DoubleWord<V> first = exact_product(z.re, z.re);
  const DoubleWord<V> second = exact_product(z.im, z.im);
  const DoubleWord<V> along = ordered_sum(z.re + z.re, first.high);
  const DoubleWord<V> highs = exact_sum(along.high, second.high);
  const DoubleWord<V> lows = exact_sum(along.low, second.low);
  const V excess = (highs.high + lows.high) + (highs.low + (lows.low + first.low));

  const Complex<V> w = log(Complex<V>{z.re + 1, z.im});
  const Mask<V> near = (z.re > V(-0.5)) & (z.re < V(2)) & (magnitude(z.im) < V(2));
  return {select(near, log1p_ordinary(excess) * 0.5, w.re), w.im};
}

/// The imaginary part lies near that of the argument with the larger real part.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> logaddexp(const Complex<V>& z, const Complex<V>& w) {
  const Mask<V> second = z.re < w.re;
  const Complex<V> high = select(second, w, z);
  const Complex<V> low = select(second, z, w);
  const V gap = negative_gap(z.re, w.re).high;
  const Complex<V> sum = high + log1p(exp(Complex<V>{gap, low.im - high.im}));
  return select((gap == V(0)) & (high.re == -Format<V>::kInfinity), low, sum);
}

}  // namespace rushlight::math
