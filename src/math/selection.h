#pragma once

// The element-wise functions whose result is one of their arguments.

#include "math/comparisons.h"

namespace rushlight::math {

template <class Number>
RUSHLIGHT_INLINE Number choose(const Number& condition, const Number& if_true,
                               const Number& if_false) {
  return select(truth_of(real_part(condition)), if_true, if_false);
}

/// Here and in `minimum`, NaN wins, and so does `a` among zeros of either sign.
template <Lanes V>
RUSHLIGHT_INLINE V maximum(const V& a, const V& b) {
  if constexpr (RealLanes<V>) {
    return select((a < b) | is_nan(b), b, a);
  } else {
    return larger(a, b);
  }
}
template <Lanes V>
RUSHLIGHT_INLINE V minimum(const V& a, const V& b) {
  if constexpr (RealLanes<V>) {
    return select((b < a) | is_nan(b), b, a);
  } else {
    return smaller(a, b);
  }
}

template <RealLanes V>
RUSHLIGHT_INLINE V maximum_number(const V& a, const V& b) {
  return select((a < b) | is_nan(a), b, a);
}
template <RealLanes V>
RUSHLIGHT_INLINE V minimum_number(const V& a, const V& b) {
  return select((b < a) | is_nan(a), b, a);
}

template <Lanes V>
RUSHLIGHT_INLINE V confine(const V& x, const V& low, const V& high) {
  return minimum(maximum(x, low), high);
}

/// As in PyTorch, NaN gives zero.
template <Lanes V>
RUSHLIGHT_INLINE V heaviside(const V& x, const V& at_zero) {
  return select(x == V(0), at_zero, select(x > V(0), V(1), V(0)));
}

template <RealLanes V>
RUSHLIGHT_INLINE V replace_non_finite(const V& x, const V& nan, const V& above, const V& below) {
  return select(is_infinite(x), select(x > V(0), above, below), select(is_nan(x), nan, x));
}
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> replace_non_finite(const Complex<V>& z, const Complex<V>& nan,
                                               const Complex<V>& above, const Complex<V>& below) {
  return {replace_non_finite(z.re, nan.re, above.re, below.re),
          replace_non_finite(z.im, nan.re, above.re, below.re)};
}

}  // namespace rushlight::math
