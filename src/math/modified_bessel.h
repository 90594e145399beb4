#pragma once

// The modified Bessel functions I, which grow, and K, which decay. The scaled forms are without
// the exponential.

#include "math/hankel.h"
#include "math/logarithm.h"

namespace rushlight::math {

/// The series of I holds up to here.
template <RealLanes V>
inline constexpr Element<V> kBesselGrowthFrom = 9;

/// I of the order 0 or 1, for an x that is not negative.
template <RealLanes V>
RUSHLIGHT_INLINE V near_i(const V& x, int order) {
  using B = Bessel<V>;
  const DoubleWord<V> square = exact_product(x, x);
  const V rest = polynomial(square.high, order == 0 ? B::kI0 : B::kI1);
  // Where the square's rounding matters, the sum's slope in it is about a sixteenth of the sum.
  const V lost = square.low * (square.high * 0.0625) * rest;
  const V sum = multiply_add(square.high, rest, lost + (order == 0 ? 1 : 0.5));
  return order == 0 ? sum : x * sum;
}

/// e^-x I(x) beyond `kBesselGrowthFrom`.
template <RealLanes V>
RUSHLIGHT_INLINE V far_scaled_i(const V& x, int order) {
  using B = Bessel<V>;
  return over_root(polynomial(V(1) / x - 0.0625, order == 0 ? B::kI0Far : B::kI1Far), x);
}

/// I(|x|).
template <RealLanes V>
RUSHLIGHT_INLINE V bessel_i(const V& x, int order) {
  const auto far = [&] {
    const V size = smaller(magnitude(x), ExpArgument<V>::kSaturated);
    return times_exp(far_scaled_i(size, order), size, 0);
  };
  return where_needed(magnitude(x) > kBesselGrowthFrom<V>, far, near_i(magnitude(x), order));
}

/// e^-|x| I(|x|).
template <RealLanes V>
RUSHLIGHT_SHARED V scaled_bessel_i(V x, int order) {
  const V size = magnitude(x);
  const ExpArgument<V> argument(-size);
  const V near =
      rounded(argument.fraction_in_words() * near_i(size, order)) * power_of_two(argument.exponent);
  return where_needed(size > kBesselGrowthFrom<V>, [&] { return far_scaled_i(size, order); }, near);
}

template <RealLanes V>
RUSHLIGHT_INLINE V i0(const V& x) {
  return bessel_i(x, 0);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_i1(const V& x) {
  return flip_sign(bessel_i(x, 1), x);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_i0e(const V& x) {
  return scaled_bessel_i(x, 0);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_i1e(const V& x) {
  return flip_sign(scaled_bessel_i(x, 1), x);
}

/// K(x) of the order 0 or 1, times e^x if it is `scaled`.
template <RealLanes V>
RUSHLIGHT_SHARED V bessel_k(V x, int order, bool scaled) {
  using B = Bessel<V>;
  const auto near = [&] {
    const V logarithm = shared_log(x);
    const V regular = near_i(x, order);
    const V rest = polynomial(x * x, order == 0 ? B::kK0 : B::kK1);
    if (order == 0) return multiply_add(-logarithm, regular, rest);
    const V sum = multiply_add(logarithm, regular, x * rest) + divide(V(1), x);
    return select(x == V(0), -logarithm, sum);
  };
  const auto decay = [&] {
    return over_root(hankel_decay(x, order == 0 ? B::kK0Decay : B::kK1Decay), x);
  };
  const Mask<V> far = x > V(1);
  const V factor = exp(scaled ? select(far, V(0), x) : select(far, -x, 0));
  return where_needed(!far, near, where_needed(far, decay, x)) * factor;
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_modified_bessel_k0(const V& x) {
  return bessel_k(x, 0, /*scaled=*/false);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_modified_bessel_k1(const V& x) {
  return bessel_k(x, 1, /*scaled=*/false);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_scaled_modified_bessel_k0(const V& x) {
  return bessel_k(x, 0, /*scaled=*/true);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_scaled_modified_bessel_k1(const V& x) {
  return bessel_k(x, 1, /*scaled=*/true);
}

}  // namespace rushlight::math
