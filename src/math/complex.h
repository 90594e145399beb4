#pragma once

// Arithmetic on complex lanes. The operators are the plain formulas, for inner loops. `multiply`
// and `divide` hold over the whole range and treat infinities as C's Annex G does.

#include "math/division.h"

namespace rushlight::math {

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> operator+(const Complex<V>& z, const Complex<V>& w) {
  return {z.re + w.re, z.im + w.im};
}
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> operator-(const Complex<V>& z, const Complex<V>& w) {
  return {z.re - w.re, z.im - w.im};
}
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> operator-(const Complex<V>& z) {
  return {-z.re, -z.im};
}
/// Nothing is fused, so the product commutes and z * conj(z) is real.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> operator*(const Complex<V>& z, const Complex<V>& w) {
  return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> operator*(const Complex<V>& z, const std::type_identity_t<V>& factor) {
  return {z.re * factor, z.im * factor};
}
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> operator==(const Complex<V>& z, const Complex<V>& w) {
  return (z.re == w.re) & (z.im == w.im);
}
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> operator!=(const Complex<V>& z, const Complex<V>& w) {
  return !(z == w);
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> conj(const Complex<V>& z) {
  return {z.re, -z.im};
}

/// z * w + addend.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> multiply_add(const Complex<V>& z, const Complex<V>& w,
                                         const Complex<V>& addend) {
  return {multiply_add(-z.im, w.im, multiply_add(z.re, w.re, addend.re)),
          multiply_add(z.im, w.re, multiply_add(z.re, w.im, addend.im))};
}

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> select(const Mask<V>& mask, const Complex<V>& if_true,
                                   const Complex<V>& if_false) {
  return {select(mask, if_true.re, if_false.re), select(mask, if_true.im, if_false.im)};
}

template <RealLanes V, class Compute>
RUSHLIGHT_INLINE Complex<V> where_needed(const Mask<V>& mask, Compute compute,
                                         const Complex<V>& otherwise) {
  const auto compute_parts = [&] {
    const Complex<V> z = compute();
    return std::array<V, 2>{z.re, z.im};
  };
  const std::array<V, 2> parts =
      where_needed<V, 2>(mask, compute_parts, {otherwise.re, otherwise.im});
  return {parts[0], parts[1]};
}

/// One infinite part makes a number infinite, whatever the other is.
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_infinite(const Complex<V>& z) {
  return is_infinite(z.re) | is_infinite(z.im);
}
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_finite(const Complex<V>& z) {
  return is_finite(z.re) & is_finite(z.im);
}

namespace detail {

/// A finite number that points the way `z` does. NaN counts as zero.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> direction(const Complex<V>& z) {
  const Mask<V> infinite = is_infinite(z);
  const auto part = [&](const V& x) {
    return select(infinite | is_nan(x), flip_sign(select(is_infinite(x), V(1), 0), x), x);
  };
  return {part(z.re), part(z.im)};
}

/// The real and imaginary parts of z * w, with no limit on their range.
template <RealLanes V>
RUSHLIGHT_INLINE std::array<Scaled<DoubleWord<V>, V>, 2> scaled_product(const Complex<V>& z,
                                                                        const Complex<V>& w) {
  const Scaled<V> a = split(z.re);
  const Scaled<V> b = split(z.im);
  const Scaled<V> c = split(w.re);
  const Scaled<V> d = split(w.im);
  return {sum_of_products(a, c, {-b.fraction, b.exponent}, d), sum_of_products(a, d, b, c)};
}

template <RealLanes V>
RUSHLIGHT_RARE Complex<V> multiply_extreme(V z_re, V z_im, V w_re, V w_im) {
  const Complex<V> z{z_re, z_im};
  const Complex<V> w{w_re, w_im};
  const auto round = [](const Scaled<DoubleWord<V>, V>& part) {
    const V rounded = part.fraction.high + part.fraction.low;
    return scale(select(is_nan(rounded) | (part.fraction.low == V(0)), part.fraction.high, rounded),
                 part.exponent);
  };
  const auto parts = scaled_product(z, w);
  const Complex<V> product{round(parts[0]), round(parts[1])};
  const Mask<V> lost_infinity =
      is_nan(product.re) & is_nan(product.im) & (is_infinite(z) | is_infinite(w));
  return select(lost_infinity, direction(z) * direction(w) * Format<V>::kInfinity, product);
}

template <RealLanes V>
RUSHLIGHT_RARE Complex<V> divide_extreme(V z_re, V z_im, V w_re, V w_im) {
  const Complex<V> z{z_re, z_im};
  const Complex<V> w{w_re, w_im};
  const V infinity = Format<V>::kInfinity;
  const Scaled<DoubleWord<V>, V> norm = scaled_product(w, conj(w))[0];
  const auto over_norm = [&](const Scaled<DoubleWord<V>, V>& part) {
    const V finite =
        scale(rounded_quotient(part.fraction, norm.fraction), part.exponent - norm.exponent);
    return select(is_finite(z) & is_finite(w), finite, part.fraction.high / norm.fraction.high);
  };
  const auto parts = scaled_product(z, conj(w));
  Complex<V> quotient{over_norm(parts[0]), over_norm(parts[1])};

  const Complex<V> way = direction(z) * conj(direction(w));
  const Mask<V> lost_infinity =
      is_nan(quotient.re) & is_nan(quotient.im) & is_infinite(z) & is_finite(w);
  quotient = select(lost_infinity, way * infinity, quotient);
  quotient = select(is_finite(z) & is_infinite(w),
                    {flip_sign(V(0), way.re), flip_sign(V(0), way.im)}, quotient);
  return select(w == Complex<V>{0, 0}, z * infinity, quotient);
}

/// z * conj(w) / |w|^2, where the larger part of `w` has no sign.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> divide_by_upright(const Complex<V>& z, const Complex<V>& w) {
  const DoubleWord<V> norm = sum_of_products(w.re, w.re, w.im, w.im);
  const Complex<V> quotient{rounded_quotient(sum_of_products(z.re, w.re, z.im, w.im), norm),
                            rounded_quotient(sum_of_products(z.im, w.re, -z.re, w.im), norm)};
  const Mask<V> ordinary = is_moderate(z.re) & is_moderate(z.im) & is_moderate(w.re) &
                           is_moderate(w.im) & (norm.high > V(0));
  return where_needed(!ordinary, [&] { return divide_extreme(z.re, z.im, w.re, w.im); }, quotient);
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> multiply(const Complex<V>& z, const Complex<V>& w) {
  using F = Format<V>;
  const Complex<V> product = z * w;
  const V size = magnitude(product.re) + magnitude(product.im);
  Mask<V> ordinary = size < F::kInfinity;
  if (!V::arithmetic().subnormals) ordinary = ordinary & (size > F::kSmallestNormal / F::kEpsilon);
  return where_needed(
      !ordinary, [&] { return detail::multiply_extreme(z.re, z.im, w.re, w.im); }, product);
}

/// Each part is very nearly correctly rounded.
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> divide(const Complex<V>& z, const Complex<V>& w) {
  // With the divisor's larger part positive, zeros get the signs that C and NumPy give them.
  const V lead = select(magnitude(w.re) < magnitude(w.im), w.im, w.re);
  const auto flip = [&](const Complex<V>& u) {
    return Complex<V>{flip_sign(u.re, lead), flip_sign(u.im, lead)};
  };
  return flip(detail::divide_by_upright(z, flip(w)));
}

}  // namespace rushlight::math
