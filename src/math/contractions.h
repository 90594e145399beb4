#pragma once

// The elements of products whose sums are too short for a matrix product.

#include "math/complex.h"
#include "rushlight/lanes.h"

namespace rushlight::math {

template <class V>
RUSHLIGHT_INLINE V add_scaled_product(const V& addend, const V& x, const V& y, const V& beta,
                                      const V& alpha) {
  return beta * addend + alpha * x * y;
}

/// Component `axis`, which is 0, 1 or 2, of the cross product of x and y.
template <class V>
RUSHLIGHT_INLINE V cross_component(const V& axis, const V& x0, const V& x1, const V& x2,
                                   const V& y0, const V& y1, const V& y2) {
  const auto pick = [&](const V& first, const V& second, const V& third) {
    if constexpr (Lanes<V>) {
      return select(axis == V(0), first, select(axis == V(1), second, third));
    } else {
      return select(axis.re == 0, first, select(axis.re == 1, second, third));
    }
  };
  return pick(x1, x2, x0) * pick(y2, y0, y1) - pick(x2, x0, x1) * pick(y1, y2, y0);
}

}  // namespace rushlight::math
