#pragma once

// The pixels around a point of a sampling grid, and their weights.

#include <cstdint>

#include "core/grid_rule.h"
#include "math/rounding.h"

namespace rushlight::math {

template <RealLanes V>
struct GridTap {
  /// In the plane. It is zero for a pixel outside.
  Signed<V> offset;
  V weight;
  Mask<V> is_inside;
};

/// A coordinate in pixels, and its derivative by the one from which padding made it.
template <RealLanes V>
struct GridPlace {
  V at;
  V slope;
};

/// NaN is taken to the first pixel, unless the padding is zeros.
template <RealLanes V>
RUSHLIGHT_INLINE GridPlace<V> pad_place(const GridRule& rule, const V& x, const V& size) {
  GridPlace<V> place = {x, 1};
  if (rule.padding == GridRule::Padding::Zeros) return place;
  if (rule.padding == GridRule::Padding::Reflection) {
    const V mirror = rule.align_corners ? 0 : -0.5;
    const V period = V(2) * (rule.align_corners ? size - V(1) : size);
    const V distance = x - mirror - period * round_to_even((x - mirror) / period);
    place = {magnitude(distance) + mirror, select(distance < V(0), V(-1), 1)};
  }
  const V last = size - V(1);
  const Mask<V> is_past_first = place.at > V(0);
  return {select(is_past_first, smaller(place.at, last), 0),
          select(is_past_first & (place.at < last), place.slope, 0)};
}

/// The derivative of some order of a tap's weight, `t` past the pixel at or before the point.
template <RealLanes V>
RUSHLIGHT_INLINE V tap_weight(int taps, int tap, int order, const V& t) {
  // Rising powers of t for 1, 2 and 4 taps. The last are Keys's cubic with a = -3/4.
  static constexpr float kTerms[7][4] = {{1},
                                         {1, -1},
                                         {0, 1},
                                         {0, -0.75, 1.5, -0.75},
                                         {1, 0, -2.25, 1.25},
                                         {0, 0.75, 1.5, -1.25},
                                         {0, 0, -0.75, 0.75}};
  V sum = 0;
  for (int power = taps - 1; power >= order; --power) {
    float term = kTerms[taps - 1 + tap][power];
    for (int i = 0; i < order; ++i) term *= static_cast<float>(power - i);
    sum = power == taps - 1 ? V(term) : multiply_add(sum, t, term);
  }
  return sum;
}

/// Writes the `rule.taps` taps along one axis, for a coordinate that is -1 and 1 at its ends.
template <RealLanes V>
RUSHLIGHT_INLINE void find_axis_taps(GridTap<V>* taps, const GridRule& rule, int order, const V& x,
                                     const Signed<V>& count, const Signed<V>& stride) {
  using I = Signed<V>;
  const V size = convert<V>(count);
  const V scale = (rule.align_corners ? size - V(1) : size) * V(0.5);
  GridPlace<V> place = {(x + V(1)) * scale - V(rule.align_corners ? 0 : 0.5), 1};
  // The cubic pads its taps, and the others their point.
  const bool is_cubic = rule.taps == 4;
  if (!is_cubic) place = pad_place(rule, place.at, size);
  const V pixel = rule.taps == 1 ? round_to_even(place.at) : floor(place.at);
  for (int tap = 0; tap < rule.taps; ++tap) {
    V at = pixel + V(static_cast<Element<V>>(is_cubic ? tap - 1 : tap));
    if (is_cubic) at = pad_place(rule, at, size).at;
    const Mask<V> is_inside = (at >= V(0)) & (at < size);
    V weight = tap_weight(rule.taps, tap, order, place.at - pixel);
    for (int i = 0; i < order; ++i) weight = weight * (place.slope * scale);
    const I position = smaller(convert<I>(select(is_inside, at, 0)), count - I(1));
    taps[tap] = {position * stride, weight, is_inside};
  }
}

/// The taps of all axes, each in a row of `kMostAxisTaps`, give `taps` to the power `rank` corners.
template <RealLanes V>
RUSHLIGHT_INLINE GridTap<V> corner_at(const GridTap<V>* axes, const GridRule& rule, int corner) {
  GridTap<V> product = axes[corner & (rule.taps - 1)];
  for (int axis = 1; axis < rule.rank; ++axis) {
    corner >>= rule.taps / 2;
    const GridTap<V>& tap = axes[axis * GridRule::kMostAxisTaps + (corner & (rule.taps - 1))];
    product = {product.offset + tap.offset, product.weight * tap.weight,
               product.is_inside & tap.is_inside};
  }
  return product;
}

}  // namespace rushlight::math
