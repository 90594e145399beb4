#pragma once

// The element-wise steps of quantiles and histograms.

#include "math/division.h"

namespace rushlight::math {

/// `below` is at most `above`, and `weight` is below 1. It is zero only if the two are equal.
template <RealLanes V>
RUSHLIGHT_INLINE V between(const V& below, const V& above, const V& weight) {
  const V gap = above - below;
  const V from_nearer_end =
      select(weight < V(0.5), below + gap * weight, above - gap * (V(1) - weight));
  const V weighted = below * (V(1) - weight) + above * weight;
  return select(is_finite(gap), from_nearer_end, select(below == above, below, weighted));
}

/// `shrink` is a power of two that keeps the range times `bins` from overflowing.
template <RealLanes V>
RUSHLIGHT_INLINE V even_bin(const V& x, const V& low, const V& high, const V& shrink,
                            const V& bins) {
  const V place = divide((x * shrink - low * shrink) * bins, high * shrink - low * shrink);
  return select((low <= x) & (x <= high), select(place < bins, place, bins - V(1)), bins);
}

}  // namespace rushlight::math
