#pragma once

// The product of pivots, with no limit on the range of what it passes through.

#include "math/logarithm.h"
#include "math/parts.h"
#include "math/pivot.h"

namespace rushlight::math {

/// fraction * 2^exponent, where the fraction is near 1 unless it is zero or not finite. An `Entry`
/// is a `RealLanes` type or a `Complex` of one.
template <class Entry>
struct Determinant {
  using V = Part<Entry>;

  struct Polar {
    Entry sign;
    /// Of the magnitude.
    V logarithm;
  };

  RUSHLIGHT_INLINE static Determinant one() { return {from_real<Entry>(1), V(0)}; }

  RUSHLIGHT_INLINE static Determinant of(const Entry& x) {
    const V factor = detail::pivot_scale<V>(pivot_merit(x));
    const auto field = bit_cast<Unsigned<V>>(factor) >> Format<V>::kFractionBits;
    return {x * factor, V(Format<V>::kBias) - from_small_integer<V>(field)};
  }

  /// What a step of elimination contributes.
  RUSHLIGHT_INLINE static Determinant of_pivot(const Entry& pivot, const Mask<V>& exchanged) {
    return of(select(exchanged, -pivot, pivot));
  }

  RUSHLIGHT_INLINE Determinant operator*(const Determinant& other) const {
    Determinant product = of(fraction * other.fraction);
    return {product.fraction, product.exponent + (exponent + other.exponent)};
  }

  RUSHLIGHT_INLINE Entry value() const {
    return partwise([&](const V& part) { return scale(part, exponent); }, fraction);
  }

  RUSHLIGHT_INLINE Polar polar() const {
    if constexpr (RealLanes<Entry>) {
      const V size = magnitude(fraction);
      return {select(size > V(0), copy_sign(V(1), fraction), size), logarithm_for(size)};
    } else {
      const V size = square_root((fraction * conj(fraction)).re);
      const V divisor = select(size == V(0), V(1), size);
      return {{fraction.re / divisor, fraction.im / divisor}, logarithm_for(size)};
    }
  }

  Entry fraction;
  V exponent;

 private:
  RUSHLIGHT_INLINE V logarithm_for(const V& size) const {
    const Scaled<V> parts = split_near_one(size);
    return select((size > V(0)) & is_finite(size),
                  log_of_parts(parts.fraction - 1, parts.exponent + exponent, V(kNothing<V>)),
                  special_log(size));
  }
};

}  // namespace rushlight::math
