#pragma once

// The normal distribution, and the terms of entropies.

#include "math/error_function.h"

namespace rushlight::math {

template <RealLanes V>
inline constexpr Element<V> kRootOfHalf = std::numbers::sqrt2_v<Element<V>> / 2;

/// From here on, the normal distribution's tail rounds to zero.
template <RealLanes V>
inline constexpr Element<V> kVanishingTail = Format<V>::kSingle ? 15 : 39;

template <RealLanes V>
RUSHLIGHT_INLINE V special_ndtr(const V& x) {
  const V size = magnitude_up_to(x, kVanishingTail<V>);
  const V tail = erfc_given_square(size * kRootOfHalf<V>, exact_product(size, size * 0.5)) * 0.5;
  return select(x < V(0), tail, V(1) - tail);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_log_ndtr(const V& x) {
  const V scaled = scaled_erfc(magnitude(x) * kRootOfHalf<V>) * 0.5;
  const V size = magnitude_up_to(x, kVanishingTail<V>);
  const V tail = scaled * exp(exact_product(size, size * -0.5));
  // One logarithm serves both sides. What the left one loses in the sum with 1 is lost beside x^2.
  const Mask<V> left = x < V(0);
  const V logarithm = log1p_ordinary(select(left, larger(scaled, Format<V>::kEpsilon) - 1, -tail));
  return select(left, multiply_add(x * -0.5, x, logarithm), -magnitude(logarithm));
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_ndtri(const V& p) {
  const V centred = multiply_add(p, 2, -1);
  const V twice_tail = smaller(p, V(1) - p) * 2;
  const V w = -log(multiply_add(-twice_tail, twice_tail, twice_tail + twice_tail));
  const auto beyond_erfinv = [&] {
    const V root = sqrt_moderate(w);
    return root + polynomial(V(1) / root - 0.125, Special<V>::kErfinvTail);
  };
  const Mask<V> beyond = (w > V(Format<V>::kSingle ? 16 : 36)) & is_finite(w);
  const V size = where_needed(beyond, beyond_erfinv, erfinv_given_log(magnitude(centred), w));
  return flip_sign(size * std::numbers::sqrt2_v<Element<V>>, centred);
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_entr(const V& x) {
  return select(x < V(0), V(-Format<V>::kInfinity), select(x == V(0), V(0), -x * log(x)));
}

/// x * log(1 + y), which is zero where x is, unless y is NaN.
template <RealLanes V>
RUSHLIGHT_INLINE V special_xlog1py(const V& x, const V& y) {
  return select((x == V(0)) & !is_nan(y), V(0), x * log1p(y));
}

}  // namespace rushlight::math
