#pragma once

// The element-wise functions whose result is a truth value. A `Number` is a lanes type or a
// `Complex` of one.

#include "math/arithmetic.h"

namespace rushlight::math {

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

template <Lanes V>
RUSHLIGHT_INLINE Mask<V> truth_of(const V& x) {
  return x != V(0);
}
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> truth_of(const Complex<V>& z) {
  return truth_of(z.re) | truth_of(z.im);
}

template <class Number>
RUSHLIGHT_INLINE auto logical_and(const Number& a, const Number& b) {
  return truth_of(a) & truth_of(b);
}
template <class Number>
RUSHLIGHT_INLINE auto logical_or(const Number& a, const Number& b) {
  return truth_of(a) | truth_of(b);
}
template <class Number>
RUSHLIGHT_INLINE auto logical_xor(const Number& a, const Number& b) {
  return truth_of(a) ^ truth_of(b);
}

/// The tolerances and the flag are real.
template <class Number>
RUSHLIGHT_INLINE auto is_near(const Number& a, const Number& b, const Number& relative,
                              const Number& absolute, const Number& nan_equals_nan) {
  using V = decltype(real_part(a));
  // Near the end of the range, a difference or a modulus could overflow.
  const V shrink = select(is_finite(a * V(4)) & is_finite(b * V(4)), V(1), V(0.25));
  const V distance = abs(a * shrink - b * shrink);
  const V allowed = real_part(absolute) * shrink + real_part(relative) * abs(b * shrink);
  const auto both_nan = ne(a, a) & ne(b, b);
  return (a == b) | (is_finite(distance) & (distance <= allowed)) |
         (both_nan & truth_of(real_part(nan_equals_nan)));
}

}  // namespace rushlight::math
