#pragma once

// For code that serves real and complex numbers alike.

#include "math/complex.h"

namespace rushlight::math {

template <Lanes V>
RUSHLIGHT_INLINE V real_part(const V& x) {
  return x;
}
template <RealLanes V>
RUSHLIGHT_INLINE V real_part(const Complex<V>& z) {
  return z.re;
}

/// The lanes that a number is made of.
template <class Number>
using Part = decltype(real_part(Number()));

template <class Number>
RUSHLIGHT_INLINE Number from_real(const Part<Number>& x) {
  if constexpr (Lanes<Number>) {
    return x;
  } else {
    return {x, 0};
  }
}

template <class Number>
RUSHLIGHT_INLINE Number conjugated(const Number& x) {
  if constexpr (Lanes<Number>) {
    return x;
  } else {
    return conj(x);
  }
}

/// Applies a real function to numbers, or to their real and their imaginary parts.
template <class Function, class Number, class... More>
RUSHLIGHT_INLINE Number partwise(Function function, const Number& x, const More&... more) {
  if constexpr (Lanes<Number>) {
    return function(x, more...);
  } else {
    return {function(x.re, more.re...), function(x.im, more.im...)};
  }
}

}  // namespace rushlight::math
