#pragma once

// The Bessel functions J and Y, which oscillate. Near their roots only the absolute error is small.

#include "math/hankel.h"
#include "math/logarithm.h"

namespace rushlight::math {

/// Series hold up to here, and Hankel's form beyond.
template <RealLanes V>
inline constexpr Element<V> kBesselWaveFrom = 2;

template <RealLanes V>
struct BesselPair {
  V j;
  V y;
};

/// For an x beyond `kBesselWaveFrom`, and the order 0 or 1.
template <RealLanes V>
RUSHLIGHT_SHARED BesselPair<V> far_bessel(V x, int order) {
  using B = Bessel<V>;
  const SinCos<V> wave = hankel_wave(x, reduce_angle(x), sqrt(x),  //
                                     order == 0 ? B::kH0Modulus : B::kH1Modulus,
                                     order == 0 ? B::kH0Phase : B::kH1Phase);
  const Mask<V> finite = x < Format<V>::kInfinity;
  return {select(finite, order == 0 ? wave.cos : wave.sin, 0),
          select(finite, order == 0 ? wave.sin : -wave.cos, 0)};
}

template <RealLanes V>
RUSHLIGHT_INLINE V near_j0(const V& x) {
  return multiply_add(x * x, polynomial(x * x, Bessel<V>::kJ0), 1);
}

template <RealLanes V>
RUSHLIGHT_INLINE V near_j1(const V& x) {
  return x * multiply_add(x * x, polynomial(x * x, Bessel<V>::kJ1), 0.5);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_bessel_j0(const V& x) {
  const V size = magnitude(x);
  return where_needed(size > kBesselWaveFrom<V>, [&] { return far_bessel(size, 0).j; }, near_j0(x));
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_bessel_j1(const V& x) {
  const V size = magnitude(x);
  const auto far = [&] { return far_bessel(size, 1).j; };
  return flip_sign(where_needed(size > kBesselWaveFrom<V>, far, near_j1(size)), x);
}

/// Y of the order 0 or 1.
template <RealLanes V>
RUSHLIGHT_SHARED V bessel_y(V x, int order) {
  using B = Bessel<V>;
  constexpr Element<V> kFactor = 2 * std::numbers::inv_pi_v<Element<V>>;
  const auto near = [&] {
    const V logarithm = shared_log(x) * kFactor;
    const V rest = polynomial(x * x, order == 0 ? B::kY0 : B::kY1);
    if (order == 0) return multiply_add(logarithm, near_j0(x), rest);
    const V sum = multiply_add(logarithm, near_j1(x), x * rest) - divide(V(kFactor), x);
    return select(x == V(0), logarithm, sum);
  };
  const Mask<V> far = x > kBesselWaveFrom<V>;
  return where_needed(!far, near, where_needed(far, [&] { return far_bessel(x, order).y; }, x));
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_bessel_y0(const V& x) {
  return bessel_y(x, 0);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_bessel_y1(const V& x) {
  return bessel_y(x, 1);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_spherical_bessel_j0(const V& x) {
  const V quotient = select(is_infinite(x), V(0), divide(shared_sin_cos(x).sin, x));
  return select(magnitude(x) < Format<V>::kTiny, V(1), quotient);
}

}  // namespace rushlight::math
