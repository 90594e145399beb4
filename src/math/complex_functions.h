#pragma once

// The elementary functions of a complex number, with the branch cuts and special values of C's
// Annex G. Each part of a result is accurate by itself, however small it is beside the other,
// unless a part of the argument is subnormal.

#include "math/complex.h"
#include "math/exponential.h"
#include "math/logarithm.h"
#include "math/trigonometric.h"

namespace rushlight::math {
namespace detail {

/// {sinh(x) * p, cosh(x) * q} where x is large or something is not finite. An exact zero in either
/// factor gives zero, even beside NaN.
template <RealLanes V>
RUSHLIGHT_RARE SinhCosh<V> extreme_hyperbolic_products(V x, V p, V q) {
  const V size = magnitude(x);
  const SinhCosh<V> ordinary = sinh_cosh_ordinary(x);
  const auto product = [&](const V& hyperbolic, const V& factor) {
    const V result = select(size > ExpArgument<V>::kOrdinary, times_exp(factor, size, -1),
                            magnitude(hyperbolic) * factor);
    return select(factor == V(0), factor, result);
  };
  return {select(x == V(0), flip_sign(x, p), flip_sign(product(ordinary.sinh, p), x)),
          product(ordinary.cosh, q)};
}

/// sinh(z), or else cosh(z).
template <bool kOdd, RealLanes V>
RUSHLIGHT_INLINE Complex<V> hyperbolic(const Complex<V>& z) {
  const SinCos<V> turn = sin_cos(z.im);
  const V p = kOdd ? turn.cos : turn.sin;
  const V q = kOdd ? turn.sin : turn.cos;
  const auto arrange = [](const SinhCosh<V>& products) {
    return kOdd ? Complex<V>{products.sinh, products.cosh}
                : Complex<V>{products.cosh, products.sinh};
  };
  const auto extreme = [&] {
    const Complex<V> w = arrange(extreme_hyperbolic_products(z.re, p, q));
    return Complex<V>{select(is_infinite(z.re) & is_nan(w.re), V(Format<V>::kInfinity), w.re),
                      w.im};
  };
  const SinhCosh<V> growth = sinh_cosh_ordinary(z.re);
  const Mask<V> ordinary = (magnitude(z.re) <= ExpArgument<V>::kOrdinary) & is_finite(z.im);
  return where_needed(!ordinary, extreme, arrange({growth.sinh * p, growth.cosh * q}));
}

/// log(|z| * 2^shift).
template <RealLanes V>
RUSHLIGHT_INLINE V log_of_modulus(const Complex<V>& z, Element<V> shift) {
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

/// acosh(z) for a `z` that is huge, not finite, or all but 1 or -1. `up` is not negative.
template <RealLanes V>
RUSHLIGHT_RARE Complex<V> acosh_extreme(V re, V up) {
  using F = Format<V>;
  const V root = sqrt(up);
  const Complex<V> at_branch_point{root, select(re > V(0), root, 2 * F::kHalfPi[0])};
  const V angle = select(re == V(0), V(F::kHalfPi[0]), atan2(up, re));
  return select((magnitude(re) == V(1)) & (up < V(1)), at_branch_point,
                {log_of_modulus<V>({re, up}, 1), angle});
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> exp(const Complex<V>& z) {
  const SinCos<V> turn = sin_cos(z.im);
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
RUSHLIGHT_INLINE Complex<V> log(const Complex<V>& z) {
  return {detail::log_of_modulus(z, 0), atan2(z.im, z.re)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> sqrt(const Complex<V>& z) {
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

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> sinh(const Complex<V>& z) {
  return detail::hyperbolic<true>(z);
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> cosh(const Complex<V>& z) {
  return detail::hyperbolic<false>(z);
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> sin(const Complex<V>& z) {
  const Complex<V> w = sinh(Complex<V>{z.im, -z.re});
  return {-w.im, w.re};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> cos(const Complex<V>& z) {
  return cosh(Complex<V>{-z.im, z.re});
}

/// With z = x + iy and the result u + iv, A = cosh(u) is the mean of z's distances from 1 and -1.
/// Then sinh(u) = sqrt(A^2 - 1), x tan(v) = sqrt(A^2 - x^2), and their product is A y. The forms of
/// A - 1 and A - x that do not cancel are from Hull, Fairgrieve and Tang, "Implementing the complex
/// arcsine and arccosine functions using exception handling" (1997).
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> acosh(const Complex<V>& z) {
  constexpr auto kLimit = Format<V>::kModerate * Format<V>::kModerate;
  const V x = magnitude(z.re);
  const V y = magnitude(z.im);
  const V y_squared = y * y;
  const V far_x = x + 1;
  const V near_x = magnitude(x - 1);
  const V far_squared = multiply_add(far_x, far_x, y_squared);
  const V near_squared = multiply_add(near_x, near_x, y_squared);
  const V p = sqrt_moderate(far_squared) + far_x;
  const V half_q = (sqrt_moderate(near_squared) + near_x) * 0.5;
  const V share = divide_moderate(y_squared, p * half_q) * 0.5;

  // The larger root comes from A - min(x, 1). The smaller comes from the product, since its square
  // has the factor y^2 and might underflow.
  const Mask<V> inside = x < V(1);
  const V excess = multiply_add(share, half_q, half_q);
  const V a_less_one = select(inside, share * multiply_add(p, 0.5, half_q), excess);
  const V major = sqrt_moderate(multiply_add(excess, excess, excess * smaller(x + x, 2)));
  const V minor = divide_moderate((a_less_one + 1) * y, major);

  const V u = log1p_ordinary(a_less_one + select(inside, minor, major));
  const V up = select(inside, major, minor);
  const V v = angle_from_slope(divide_moderate(smaller(up, x), larger(up, x)), up > x, z.re < V(0));

  const Mask<V> ordinary = (far_squared < kLimit) & (near_squared > 1 / kLimit);
  const Complex<V> w =
      where_needed(!ordinary, [&] { return detail::acosh_extreme(z.re, y); }, Complex<V>{u, v});
  return {w.re, flip_sign(w.im, z.im)};
}

}  // namespace rushlight::math
