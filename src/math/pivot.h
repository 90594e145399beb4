#pragma once

// Choosing pivots and dividing by them. An `Entry` is a `RealLanes` type or a `Complex` of one.

#include <limits>

#include "math/complex.h"
#include "math/parts.h"
#include "rushlight/lanes.h"

namespace rushlight::math {

/// What pivots are chosen by: LAPACK's |re| + |im|, as bits, so that NaN beats every number.
template <RealLanes V>
RUSHLIGHT_INLINE Signed<V> pivot_merit(const V& x) {
  return bit_cast<Signed<V>>(magnitude(x));
}
template <RealLanes V>
RUSHLIGHT_INLINE Signed<V> pivot_merit(const Complex<V>& z) {
  return pivot_merit(magnitude(z.re) + magnitude(z.im));
}

template <class Entry>
RUSHLIGHT_INLINE auto is_zero_entry(const Entry& x) {
  return x == from_real<Entry>(0);
}

namespace detail {

/// The normal power of two that comes closest to bringing a number of this merit into [1/2, 1).
template <RealLanes V>
RUSHLIGHT_INLINE V pivot_scale(const Signed<V>& merit) {
  using Limits = std::numeric_limits<Element<V>>;
  constexpr auto kUnit = Element<Signed<V>>{1} << (Limits::digits - 1);
  const Signed<V> opposite = Signed<V>((2 * Limits::max_exponent - 3) * kUnit) - (merit & -kUnit);
  return bit_cast<V>(larger(opposite, kUnit));
}

/// a / b for a `b` near 1. It is exact whenever the quotient is a floating-point number, which
/// multiplying by the reciprocal alone is not.
template <RealLanes V>
RUSHLIGHT_INLINE V refined_quotient(const V& a, const V& b, const V& reciprocal) {
  if (!V::arithmetic().fused) return a / b;
  const V estimate = a * reciprocal;
  return multiply_add(multiply_add(-estimate, b, a), reciprocal, estimate);
}

}  // namespace detail

/// An entry that many others are divided by, anywhere in the range. A quotient such as 1 or 1/2
/// comes out exactly, so that a row cancels against its copy and the matrix is seen to be singular.
/// Unlike `divide` it takes no branch, and does not guard a part that is tiny beside the other.
template <class Entry>
class Pivot {
  using V = Entry;

 public:
  RUSHLIGHT_INLINE explicit Pivot(const V& value) : value_(value) {}

  RUSHLIGHT_INLINE Mask<V> is_zero() const { return value_ == V(0); }

  RUSHLIGHT_INLINE V divide(const V& dividend) const {
    if (V::arithmetic().exact_division) return dividend / value_;
    const V scale = detail::pivot_scale<V>(pivot_merit(value_));
    const V a = dividend * scale;
    const V b = value_ * scale;
    const V reciprocal = V(1) / b;
    const V quotient = detail::refined_quotient(a, b, reciprocal);
    // Refining turns an infinite operand into NaN.
    return select(is_nan(quotient), a * reciprocal, quotient);
  }

 private:
  V value_;
};

template <class V>
class Pivot<Complex<V>> {
 public:
  RUSHLIGHT_INLINE explicit Pivot(const Complex<V>& value)
      : scale_(detail::pivot_scale<V>(pivot_merit(value))),
        scaled_(value * scale_),
        norm_((scaled_ * conj(scaled_)).re),
        reciprocal_(V(1) / norm_) {}

  RUSHLIGHT_INLINE Mask<V> is_zero() const { return norm_ == V(0); }

  RUSHLIGHT_INLINE Complex<V> divide(const Complex<V>& dividend) const {
    const Complex<V> product = dividend * scale_ * conj(scaled_);
    return {detail::refined_quotient(product.re, norm_, reciprocal_),
            detail::refined_quotient(product.im, norm_, reciprocal_)};
  }

 private:
  V scale_;
  Complex<V> scaled_;
  V norm_;
  V reciprocal_;
};

/// The entry of L for `x`. As in LAPACK, a column of zeros stays as it is.
template <class Entry>
RUSHLIGHT_INLINE Entry multiplier(const Entry& x, const Pivot<Entry>& pivot) {
  return select(pivot.is_zero() & is_zero_entry(x), x, pivot.divide(x));
}

}  // namespace rushlight::math
