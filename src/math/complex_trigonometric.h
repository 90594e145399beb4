#pragma once

// The circular and hyperbolic functions of a complex number, and their inverses, with the branch
// cuts and special values of C's Annex G.

#include "math/complex_functions.h"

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

/// sinh(z) if `odd`, or else cosh(z).
template <RealLanes V>
RUSHLIGHT_SHARED Complex<V> hyperbolic(const Complex<V>& z, bool odd) {
  const SinCos<V> turn = shared_sin_cos(z.im);
  const V p = odd ? turn.cos : turn.sin;
  const V q = odd ? turn.sin : turn.cos;
  const auto arrange = [odd](const SinhCosh<V>& products) {
    return odd ? Complex<V>{products.sinh, products.cosh}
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

enum class Inverse : bool { Cosine, Sine };

/// `inverse_parts` for a number that is huge, not finite, or all but 1 or -1. `up` is not negative.
template <RealLanes V>
RUSHLIGHT_RARE Complex<V> extreme_inverse_parts(V re, V up, Inverse kind) {
  const V quarter = Format<V>::kHalfPi[0];
  const bool sine = kind == Inverse::Sine;
  const V root = sqrt(up);
  const Complex<V> at_branch_point{root, sine ? quarter : select(re > V(0), root, quarter * 2)};
  const V turn = angle(sine ? Complex<V>{up, magnitude(re)} : Complex<V>{re, up});
  return select((magnitude(re) == V(1)) & (up < V(1)), at_branch_point,
                {log_of_modulus<V>({re, up}, 1), select(re == V(0), sine ? V(0) : quarter, turn)});
}

/// {u, v}, where u + iv is acosh(z) in the upper half plane. For `Inverse::Sine`, v + iu is asin(z)
/// in the first quadrant instead.
///
/// With z = x + iy and acosh(z) = u + iv, A = cosh(u) is the mean of z's distances from 1 and -1.
/// Then sinh(u) = sqrt(A^2 - 1), x tan(v) = sqrt(A^2 - x^2), and their product is A y. The forms of
/// A - 1 and A - x that do not cancel are from Hull, Fairgrieve and Tang, "Implementing the complex
/// arcsine and arccosine functions using exception handling" (1997).
template <RealLanes V>
RUSHLIGHT_SHARED Complex<V> inverse_parts(const Complex<V>& z, Inverse kind) {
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
  const bool sine = kind == Inverse::Sine;
  const V v = angle_from_slope(divide_moderate(smaller(up, x), larger(up, x)),
                               sine ? x > up : up > x, (sine ? x : z.re) < V(0));

  const Mask<V> ordinary = (far_squared < kLimit) & (near_squared > 1 / kLimit);
  return where_needed(
      !ordinary, [&] { return extreme_inverse_parts(z.re, y, kind); }, Complex<V>{u, v});
}

/// atanh(x + iy) in the first quadrant, for a number that is huge, not finite, or all but 1.
template <RealLanes V>
RUSHLIGHT_RARE Complex<V> extreme_atanh(V x, V y) {
  using F = Format<V>;
  const V quarter = F::kHalfPi[0];
  // Far out it is 1 / z + i pi / 2.
  const V factor = 1 / (F::kModerate * F::kModerate);
  const Complex<V> w = Complex<V>{x, y} * factor;
  const V re = divide(w.re, multiply_add(w.re, w.re, w.im * w.im)) * factor;
  const Complex<V> far{select(is_infinite(w) | (x == V(0)), V(0), re),
                       select(is_infinite(y) | !is_nan(x + y), quarter, F::kNan)};
  const Complex<V> at_branch_point{(V(std::numbers::ln2_v<Element<V>>) - shared_log(y)) * 0.5,
                                   select(y == V(0), y, quarter * 0.5)};
  return select((x == V(1)) & (y < V(1)), at_branch_point, far);
}

/// Exchanges the parts. That is i conj(z), so it turns an odd hyperbolic function into its circular
/// twin.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> mirrored(const Complex<V>& z) {
  return {z.im, z.re};
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> polar(const V& modulus, const V& argument) {
  const SinCos<V> turn = shared_sin_cos(argument);
  return {modulus * turn.cos, modulus * turn.sin};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> sinh(const Complex<V>& z) {
  return detail::hyperbolic(z, true);
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> cosh(const Complex<V>& z) {
  return detail::hyperbolic(z, false);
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

/// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels.
template <RealLanes V>
RUSHLIGHT_SHARED Complex<V> tanh(const Complex<V>& z) {
  const SinCos<V> turn = shared_sin_cos(z.im);
  const SinhCosh<V> growth = sinh_cosh_ordinary(z.re);
  const DoubleWord<V> norm = sum_of_products(growth.sinh, growth.sinh, turn.cos, turn.cos);
  const V re = rounded_quotient(exact_product(growth.sinh, growth.cosh), norm);
  const V im = rounded_quotient(exact_product(turn.sin, turn.cos), norm);
  const auto flat = [&] {
    const V rest = times_exp(turn.sin * turn.cos, magnitude(z.re) * -2, 2);
    const Mask<V> undefined = is_finite(z.re) & !is_finite(z.im);
    return Complex<V>{select(undefined, rest, flip_sign(V(1), z.re)),
                      select(undefined | is_finite(z.im), rest, flip_sign(V(0), z.im))};
  };
  const Complex<V> w = where_needed(magnitude(z.re) > kFlatTanh<V>, flat, Complex<V>{re, im});
  return {select(z.re == V(0), z.re, w.re), select(z.im == V(0), z.im, w.im)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> tan(const Complex<V>& z) {
  return detail::mirrored(tanh(detail::mirrored(z)));
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> sinc(const Complex<V>& z) {
  using F = Format<V>;
  const SinCos<V> turn = sin_cos_pi(z.re);
  // The growth beyond this limit is applied last, since the division may bring it back in range.
  const V limit = ExpArgument<V>::kOrdinary / 8;
  const V bounded = select(magnitude(z.im) > limit, flip_sign(limit, z.im), z.im);
  const DoubleWord<V> height = double_word<V>(F::kHalfPi) * (bounded * 2);
  const SinhCosh<V> rough = sinh_cosh_ordinary(height.high);
  const Complex<V> sine{turn.sin * multiply_add(rough.sinh, height.low, rough.cosh),
                        turn.cos * multiply_add(rough.cosh, height.low, rough.sinh)};
  const Complex<V> w = shared_divide(sine, z) * std::numbers::inv_pi_v<Element<V>>;
  const auto grown = [&] {
    const DoubleWord<V> excess = double_word<V>(F::kHalfPi) * ((magnitude(z.im) - limit) * 2);
    return Complex<V>{times_exp(w.re, excess), times_exp(w.im, excess)};
  };
  const Mask<V> tiny = magnitude(z.re) + magnitude(z.im) < F::kEpsilon;
  return select(tiny, {1, 0}, where_needed(magnitude(z.im) > limit, grown, w));
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> acosh(const Complex<V>& z) {
  const Complex<V> w = detail::inverse_parts(z, detail::Inverse::Cosine);
  return {w.re, flip_sign(w.im, z.im)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> acos(const Complex<V>& z) {
  const Complex<V> w = detail::inverse_parts(z, detail::Inverse::Cosine);
  return {w.im, -flip_sign(w.re, z.im)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> asin(const Complex<V>& z) {
  const Complex<V> w = detail::inverse_parts(z, detail::Inverse::Sine);
  return {flip_sign(w.im, z.re), flip_sign(w.re, z.im)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> asinh(const Complex<V>& z) {
  return detail::mirrored(asin(detail::mirrored(z)));
}

/// (log(1 + z) - log(1 - z)) / 2, with each difference taken inside of the function.
template <RealLanes V>
RUSHLIGHT_SHARED Complex<V> atanh(const Complex<V>& z) {
  constexpr auto kLimit = Format<V>::kModerate * Format<V>::kModerate;
  const V x = magnitude(z.re);
  const V y = magnitude(z.im);
  const V gap = V(1) - x;
  const V gap_squared = multiply_add(gap, gap, y * y);
  const V re = log1p_ordinary(divide(x * 4, gap_squared)) * 0.25;
  const V im = angle(Complex<V>{multiply_add(gap, x + 1, -y * y), y + y}) * 0.5;
  const Mask<V> ordinary = (gap_squared < kLimit) & (gap_squared > 1 / kLimit);
  const Complex<V> w =
      where_needed(!ordinary, [&] { return detail::extreme_atanh(x, y); }, Complex<V>{re, im});
  return {flip_sign(w.re, z.re), flip_sign(w.im, z.im)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> atan(const Complex<V>& z) {
  return detail::mirrored(atanh(detail::mirrored(z)));
}

}  // namespace rushlight::math
