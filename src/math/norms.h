#pragma once

// The element-wise steps of `renorm` and `cdist`.

#include "math/parts.h"

namespace rushlight::math {

template <class Number>
RUSHLIGHT_INLINE Number limit_norm(const Number& x, const Number& length, const Number& limit) {
  using V = Part<Number>;
  const V norm = real_part(length);
  const V most = real_part(limit);
  const Mask<V> exceeds = norm > most;
  const V factor = select(exceeds, divide(most, norm), 1);
  const auto shorten = [&](const V& part) {
    const auto in_two_steps = [&] { return divide(part, norm) * most; };
    return where_needed(factor < Format<V>::kSmallestNormal, in_two_steps, part * factor);
  };
  return partwise(shorten, x);
}

/// By the law of cosines, where no more than three bits cancel and no square leaves the range.
template <RealLanes V>
RUSHLIGHT_INLINE V distance_from_product(const V& product, const V& a, const V& b) {
  const V squares = multiply_add(a, a, b * b);
  const V square = multiply_add(product, -2, squares);
  const Mask<V> is_sound = (square > squares * 0.125) & is_moderate(a + b);
  return select(is_sound, sqrt_moderate(square), Format<V>::kNan);
}

}  // namespace rushlight::math
