#pragma once

// The elements of windows, each from its position. Those with a `span` run from 0 to that position.
// Each element comes from its distance to the nearer end or to the centre, so the two halves have
// the same bits.

#include "math/modified_bessel.h"

namespace rushlight::math {

template <RealLanes V>
RUSHLIGHT_INLINE V from_nearer_end(const V& position, const V& span) {
  return smaller(position, span - position);
}

/// One harmonic of a sum of cosines. As a squared sine it does not cancel near the ends.
template <RealLanes V>
RUSHLIGHT_INLINE V harmonic_taper(const V& position, const V& span, const V& harmonic,
                                  const V& weight, const V& base) {
  const V sine = sin_cos_pi(divide_moderate(from_nearer_end(position, span) * harmonic, span)).sin;
  return sine * sine * weight + base;
}

template <RealLanes V>
RUSHLIGHT_INLINE V sine_taper(const V& position, const V& span) {
  return sin_cos_pi(divide_moderate(from_nearer_end(position, span) + 0.5, span + 1)).sin;
}

template <RealLanes V>
RUSHLIGHT_INLINE V triangular_taper(const V& position, const V& span) {
  return divide_moderate(from_nearer_end(position, span) * 2, span);
}

/// With u = |position - centre| / width it is e^-u, or e^(-u^2 / 2) if `gaussian` is 1.
template <RealLanes V>
RUSHLIGHT_INLINE V decaying_taper(const V& position, const V& centre, const V& width,
                                  const V& gaussian) {
  const V u = select(position == centre, V(0), divide(magnitude(position - centre), width));
  return exp(select(gaussian == V(1), u * u * -0.5, -u));
}

/// I0(beta r) / I0(beta), where r is the height of a half circle. Either part may overflow alone.
template <RealLanes V>
RUSHLIGHT_INLINE V kaiser_taper(const V& position, const V& span, const V& beta) {
  const V inward = triangular_taper(position, span);
  const V height = sqrt(inward * (V(2) - inward));
  const V outward = divide_moderate(span - position * 2, span);
  const V drop = divide_moderate(outward * outward, height + 1);
  return divide(special_i0e(beta * height), special_i0e(beta)) * exp(-beta * drop);
}

}  // namespace rushlight::math
