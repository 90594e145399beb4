#pragma once

// The bodies of the arithmetic operators. A `Number` is a lanes type or a `Complex` of one.

#include "math/parts.h"

namespace rushlight::math {

template <Lanes V>
RUSHLIGHT_INLINE V add(const V& a, const V& b, const V& alpha) {
  if constexpr (RealLanes<V>) {
    return multiply_add(b, alpha, a);
  } else {
    return a + b * alpha;
  }
}

/// A real alpha scales each part by itself: as a complex factor, its zero would turn an infinite
/// part into NaN in the other.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> add(const Complex<V>& a, const Complex<V>& b, const Complex<V>& alpha) {
  return where_needed(
      alpha.im != V(0), [&] { return a + multiply(b, alpha); },
      Complex<V>{add(a.re, b.re, alpha.re), add(a.im, b.im, alpha.re)});
}

template <class Number>
RUSHLIGHT_INLINE Number sub(const Number& a, const Number& b, const Number& alpha) {
  return add(a, b, -alpha);
}

template <class Number>
RUSHLIGHT_INLINE Number mul(const Number& a, const Number& b) {
  if constexpr (Lanes<Number>) {
    return a * b;
  } else {
    return multiply(a, b);
  }
}

template <class Number>
RUSHLIGHT_INLINE Number div(const Number& a, const Number& b) {
  return divide(a, b);
}

template <class Number>
RUSHLIGHT_INLINE Number neg(const Number& x) {
  return -x;
}

template <Lanes V>
RUSHLIGHT_INLINE V abs(const V& x) {
  if constexpr (RealLanes<V>) {
    return magnitude(x);
  } else {
    return select(x < V(0), -x, x);
  }
}

template <RealLanes V>
RUSHLIGHT_INLINE V abs(const Complex<V>& z) {
  return hypot(z.re, z.im);
}

/// As in PyTorch, the sign of NaN is zero.
template <Lanes V>
RUSHLIGHT_INLINE V sgn(const V& x) {
  return select(x > V(0), V(1), V(0)) - select(x < V(0), V(1), V(0));
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> sgn(const Complex<V>& z) {
  // Scaled first, so that the modulus neither overflows nor loses digits as a subnormal number.
  const Complex<V> moderate = z * moderator(larger(magnitude(z.re), magnitude(z.im)));
  const V modulus = hypot(moderate.re, moderate.im);
  const V divisor = select(modulus == V(0), V(1), modulus);
  return {divide(moderate.re, divisor), divide(moderate.im, divisor)};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> complex(const V& re, const V& im) {
  return {re, im};
}

namespace detail {

/// Whether `product`, a multiple of `x`, has overflowed or lost digits to underflow.
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> left_range(const V& product, const V& x) {
  return (!is_finite(product)) | ((magnitude(product) < Format<V>::kSmallestNormal) & (x != V(0)));
}

/// a * b * c / (d * e), with no overflow or underflow on the way.
template <RealLanes V>
RUSHLIGHT_RARE V ratio_extreme(V a, V b, V c, V d, V e) {
  const Scaled<V> parts[] = {split(a), split(b), split(c), split(d), split(e)};
  const V above = parts[0].fraction * parts[1].fraction * parts[2].fraction;
  const V exponent = parts[0].exponent + parts[1].exponent + parts[2].exponent;
  return scale(divide(above, parts[3].fraction * parts[4].fraction),
               exponent - parts[3].exponent - parts[4].exponent);
}

/// The fraction's larger part is in [1, 2).
template <RealLanes V>
RUSHLIGHT_INLINE Scaled<Complex<V>, V> split_by_larger_part(const Complex<V>& z) {
  const V exponent = split(larger(magnitude(z.re), magnitude(z.im))).exponent;
  return {{scale(z.re, -exponent), scale(z.im, -exponent)}, exponent};
}

/// Steps from the nearer end, so that both ends are exact. Ends that are too far apart are halved.
template <RealLanes V, class Number>
RUSHLIGHT_INLINE Number mix(const Number& start, const Number& end, const Number& weight,
                            const Number& one) {
  const Mask<V> in_range = is_finite(end - start);
  const V shrink = select(in_range, V(1), V(0.5));
  const Mask<V> from_start = real_part(weight) < V(0.5);
  const Number origin = select(from_start, start, end) * shrink;
  const Number share = select(from_start, weight, weight - one);
  return multiply_add(share, end * shrink - start * shrink, origin) * select(in_range, V(1), V(2));
}

}  // namespace detail

template <class Number>
RUSHLIGHT_INLINE Number addcmul(const Number& x, const Number& a, const Number& b,
                                const Number& value) {
  const Number weighted = mul(a, value);
  if constexpr (RealLanes<Number>) {
    return where_needed(
        detail::left_range(weighted, a),
        [&] { return x + detail::ratio_extreme<Number>(value, a, b, 1, 1); },
        multiply_add(weighted, b, x));
  } else {
    return x + mul(weighted, b);
  }
}

template <class Number>
RUSHLIGHT_INLINE Number addcdiv(const Number& x, const Number& a, const Number& b,
                                const Number& value) {
  const Number weighted = mul(a, value);
  if constexpr (RealLanes<Number>) {
    return x + where_needed(
                   detail::left_range(weighted, a),
                   [&] { return detail::ratio_extreme<Number>(value, a, 1, b, 1); },
                   divide(weighted, b));
  } else {
    return x + divide(weighted, b);
  }
}

/// -g * a / b^2.
template <RealLanes V>
RUSHLIGHT_INLINE V div_backward(const V& g, const V& a, const V& b) {
  const Mask<V> ordinary = is_moderate(g) & is_moderate(a) & is_moderate(b);
  return -where_needed(
      !ordinary, [&] { return detail::ratio_extreme<V>(g, a, 1, b, b); }, divide(g * a, b * b));
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> div_backward(const Complex<V>& g, const Complex<V>& a,
                                         const Complex<V>& b) {
  const auto [g_fraction, g_exponent] = detail::split_by_larger_part(g);
  const auto [a_fraction, a_exponent] = detail::split_by_larger_part(a);
  const auto [b_fraction, b_exponent] = detail::split_by_larger_part(b);
  const Complex<V> ratio = divide(g_fraction * a_fraction, b_fraction * b_fraction);
  const V exponent = g_exponent + a_exponent - b_exponent - b_exponent;
  return {-scale(ratio.re, exponent), -scale(ratio.im, exponent)};
}

template <RealLanes V>
RUSHLIGHT_INLINE V lerp(const V& start, const V& end, const V& weight) {
  return detail::mix<V>(start, end, weight, V(1));
}
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> lerp(const Complex<V>& start, const Complex<V>& end,
                                 const Complex<V>& weight) {
  return detail::mix<V>(start, end, weight, Complex<V>{1, 0});
}

}  // namespace rushlight::math
