#pragma once

// The element-wise steps of numerical slopes and integrals.

#include "math/parts.h"

namespace rushlight::math {

template <class Number>
RUSHLIGHT_INLINE Number difference_over(const Number& a, const Number& b, const Number& unit) {
  using V = Part<Number>;
  const auto quotient = [&](const V& x, const V& y) {
    const Mask<V> fits = is_finite(x - y);
    const V ratio = divide(select(fits, x - y, x * 0.5 - y * 0.5), real_part(unit));
    return select(fits, ratio, ratio + ratio);
  };
  return partwise(quotient, a, b);
}

template <class Number>
RUSHLIGHT_INLINE Number trapezoid_area(const Number& a, const Number& b, const Number& width) {
  return (a * 0.5 + b * 0.5) * width;
}

}  // namespace rushlight::math
