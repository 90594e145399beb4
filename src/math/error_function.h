#pragma once

// The error function, its complement, that one's scaled form and its inverse.

#include "math/logarithm.h"
#include "math/special_coefficients.h"

namespace rushlight::math {

template <RealLanes V>
using Special = SpecialCoefficients<Element<V>>;

template <RealLanes V>
RUSHLIGHT_INLINE V erf(const V& x) {
  constexpr Element<V> kFlat = Format<V>::kSingle ? 4 : 6;
  const V size = magnitude(x);
  const V excess = polynomial(x * x, Special<V>::kErf);
  // Rounded by itself, the second term of the sum might be flushed to zero.
  const bool sums = V::arithmetic().fused || V::arithmetic().subnormals;
  const V near = sums ? multiply_add(size, excess, size) : size * (excess + 1);
  const ExpArgument<V> argument(polynomial(smaller(size, kFlat) - 1, Special<V>::kErfFar));
  const V far = multiply_add(-argument.fraction(), power_of_two(argument.exponent), 1);
  return flip_sign(select(size > V(1), far, near), x);
}

/// From here on, erfc rounds to zero.
template <RealLanes V>
inline constexpr Element<V> kVanishingErfc = Format<V>::kSingle ? 11 : 28;

/// factor * e^(x^2) * erfc(x), for x from 0 to `kVanishingErfc`. The form is from Shepherd and
/// Laframboise, "Chebyshev approximation of (1 + 2x) exp(x^2) erfc x in 0 <= x < infinity" (1981).
template <RealLanes V>
RUSHLIGHT_INLINE V times_scaled_erfc(const DoubleWord<V>& factor, const V& x) {
  const V u = divide_moderate(x, x + 3);
  const V excess = u * polynomial(u - 0.5, Special<V>::kErfc);
  return rounded_quotient(
      ordered_sum(factor.high, multiply_add(rounded(factor), excess, factor.low)),
      exact_sum(V(1), x + x));
}

/// erfc(x) for x from 0 to `kVanishingErfc`. Only its `square` need be exact.
template <RealLanes V>
RUSHLIGHT_INLINE V erfc_given_square(const V& x, const DoubleWord<V>& square) {
  const ExpArgument<V> argument(-square);
  return exp_of_parts(-square.high, argument, times_scaled_erfc(argument.fraction_in_words(), x));
}

/// The smaller of |x| and a limit, or NaN.
template <RealLanes V>
RUSHLIGHT_INLINE V magnitude_up_to(const V& x, Element<V> limit) {
  return select(magnitude(x) > limit, V(limit), magnitude(x));
}

template <RealLanes V>
RUSHLIGHT_INLINE V erfc(const V& x) {
  const V size = magnitude_up_to(x, kVanishingErfc<V>);
  const V tail = erfc_given_square(size, exact_product(size, size));
  return select(x < V(0), V(2) - tail, tail);
}

/// e^(x^2) erfc(x) for an x that is not negative.
template <RealLanes V>
RUSHLIGHT_SHARED V scaled_erfc(V x) {
  const auto far = [&] {
    const V u = V(1) / x;
    return divide(polynomial(u * u, Special<V>::kErfcxFar), x);
  };
  return where_needed(x > kVanishingErfc<V>, far, times_scaled_erfc<V>({1, 0}, x));
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_erfcx(const V& x) {
  const V tail = scaled_erfc(magnitude(x));
  const auto reflect = [&] {
    const V size = magnitude_up_to(x, kVanishingErfc<V>);
    return multiply_add(exp(exact_product(size, size)), 2, -tail);
  };
  return where_needed(x < V(0), reflect, tail);
}

/// gradient * erf'(x).
template <RealLanes V>
RUSHLIGHT_INLINE V erf_backward(const V& gradient, const V& x) {
  return gradient * (exp(-exact_product(x, x)) * (2 * std::numbers::inv_sqrtpi_v<Element<V>>));
}

/// erfinv(size), given w = -log(1 - size^2), for any size below 1 that the type can hold. The
/// variable is from Giles, "Approximating the erfinv function" (2012).
template <RealLanes V>
RUSHLIGHT_INLINE V erfinv_given_log(const V& size, const V& w) {
  using S = Special<V>;
  const V ratio =
      multiply_add(w, polynomial(w - 2, S::kErfinv), S::kHalfRootPi[1]) + S::kHalfRootPi[0];
  const auto far = [&] {
    const V root = sqrt_moderate(w);
    return select(is_finite(w), root + polynomial(V(1) / root - 0.3125, S::kErfinvFar), w);
  };
  return where_needed(w > V(5), far, size * ratio);
}

template <RealLanes V>
RUSHLIGHT_INLINE V erfinv(const V& x) {
  const V size = magnitude(x);
  const V w = -log(V::arithmetic().fused ? multiply_add(-x, x, 1) : (V(1) - size) * (size + 1));
  return flip_sign(erfinv_given_log(size, w), x);
}

}  // namespace rushlight::math
