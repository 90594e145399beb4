#pragma once

// Far from the origin, each Bessel and Airy function is a power of z times a wave or a decay that
// Hankel's expansion describes. They differ only in their polynomials, so the functions here take
// those at run time and are compiled once for all.

#include "math/bessel_coefficients.h"
#include "math/trigonometric.h"

namespace rushlight::math {

template <RealLanes V>
using Bessel = BesselCoefficients<Element<V>>;

/// value / sqrt(x) for a positive x, which may be infinite, and a value near 1.
template <RealLanes V>
RUSHLIGHT_INLINE V over_root(const V& value, const V& x) {
  return select(x == Format<V>::kInfinity, V(0), divide_moderate(value, sqrt(x)));
}

/// The factor of e^-z, for z from 1 on.
template <RealLanes V>
RUSHLIGHT_SHARED V hankel_decay(V z, decltype(Bessel<V>::kK0Decay)& terms) {
  return polynomial(V(1) / (z + 1) - 0.25, terms);
}

/// A wave of the amplitude modulus(z) / divisor and the angle z - pi / 4 + phase(z), for z
/// from 1.88 on. `angle` is z, reduced; the sum is never rounded, so only the phase's own error
/// counts.
template <RealLanes V>
RUSHLIGHT_SHARED SinCos<V> hankel_wave(V z, Angle<V> angle, V divisor,
                                       decltype(Bessel<V>::kH0Modulus)& modulus,
                                       decltype(Bessel<V>::kH0Phase)& phase) {
  using F = Format<V>;
  using U = Unsigned<V>;
  const V u = V(1) / (z + 1);
  const DoubleWord<V> turned = angle.rest + DoubleWord<V>{u * polynomial(u - 0.1875, phase), 0};

  // An eighth of a turn back is one forward from the quadrant before.
  const Mask<V> forward = turned.high < V(0);
  const V way = select(forward, V(0.5), -0.5);
  const DoubleWord<V> sum = ordered_sum(way * F::kHalfPi[0], turned.high);
  const V low = multiply_add(way, F::kHalfPi[1], sum.low + turned.low);
  const U quadrant = select(forward, angle.quadrant - U(1), angle.quadrant);
  const SinCos<V> wave = sin_cos(Angle<V>{quadrant, ordered_sum(sum.high, low)});

  const V amplitude = divide_moderate(polynomial(u - 0.1875, modulus), divisor);
  return {amplitude * wave.sin, amplitude * wave.cos};
}

}  // namespace rushlight::math
