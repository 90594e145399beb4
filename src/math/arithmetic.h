#pragma once

// The bodies of the arithmetic operators and the comparisons. A `Number` is a lanes
// type or a `Complex` of one.

#include "math/complex.h"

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

template <class Number>
RUSHLIGHT_INLINE auto eq(const Number& a, const Number& b) {
  return a == b;
}
template <class Number>
RUSHLIGHT_INLINE auto ne(const Number& a, const Number& b) {
  return a != b;
}
template <Lanes V>
RUSHLIGHT_INLINE Mask<V> lt(const V& a, const V& b) {
  return a < b;
}
template <Lanes V>
RUSHLIGHT_INLINE Mask<V> le(const V& a, const V& b) {
  return a <= b;
}
template <Lanes V>
RUSHLIGHT_INLINE Mask<V> gt(const V& a, const V& b) {
  return a > b;
}
template <Lanes V>
RUSHLIGHT_INLINE Mask<V> ge(const V& a, const V& b) {
  return a >= b;
}

}  // namespace rushlight::math
