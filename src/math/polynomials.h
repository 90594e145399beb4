#pragma once

// The bodies of the maps of ops/polynomials.toml: the classical orthogonal polynomials. All compute
// in two words, so that a high degree costs no digits.

#include "math/chebyshev.h"
#include "math/high_degree.h"
#include "math/recurrence.h"

namespace rushlight::math {
namespace detail {

/// The highest degree for any method. The angles of higher ones need more than two words.
template <RealLanes V>
inline constexpr Element<V> kHighestDegree = Format<V>::kSingle ? 0x1p32 : 0x1p63;

/// `compute` of the whole part of n, if that is from 1 to `highest`. Beyond it the result is NaN.
template <RealLanes V, class Compute>
RUSHLIGHT_INLINE V at_degree(const V& x, const V& n, Element<V> highest, Compute compute) {
  const V nearest = round_to_even(n);
  const V whole = select(nearest > n, nearest - 1, nearest);
  const Mask<V> computed = (whole >= V(1)) & (whole <= highest);
  const V value = compute(select(computed, whole, 1));
  // An odd polynomial's slope at the origin gives its zero the sign that sums have lost.
  const V signed_zero = flip_sign(x, alternating_sign((whole - 1) * 0.5));
  return select(computed, select((x == V(0)) & (value == V(0)), signed_zero, value),
                select(n <= V(-1), V(0), select(n < V(1), V(1), Format<V>::kNan)));
}

/// By the recurrence up to a degree, and beyond by `asymptotic`. In float32 that holds early, and
/// the errors of a long recurrence would show.
template <RealLanes V, class Asymptotic>
RUSHLIGHT_INLINE V at_any_degree(const V& x, const V& n, const Recurrence<V>& recurrence,
                                 Asymptotic asymptotic) {
  return at_degree(x, n, kHighestDegree<V>, [&](const V& degree) {
    const Mask<V> high = degree > (Format<V>::kSingle ? 4096 : kLongestRecurrence<V>);
    return where_needed(
        high, [&] { return asymptotic(degree); },
        recur(recurrence, select(high, V(1), degree), V(0)));
  });
}

/// x, or 2 x - 1 if `shifted` is 1.
template <RealLanes V>
RUSHLIGHT_INLINE DoubleWord<V> shifted_if(const V& shifted, const V& x) {
  return select(shifted == V(1), exact_sum(x + x, V(-1)), {x, 0});
}

template <RealLanes V>
RUSHLIGHT_INLINE Recurrence<V> laguerre_recurrence(const V& x, const V& alpha) {
  return {.lead = exact_sum(alpha + 1, -x),
          .lead_step = {2, 0},
          .lag = alpha,
          .lag_step = 1,
          .divides = true};
}

}  // namespace detail

/// T(n) + (slope * y + offset) U(n - 1) at y, which is x or its shift. That gives all four kinds.
template <RealLanes V>
RUSHLIGHT_INLINE V chebyshev(const V& x, const V& n, const V& shifted, const V& slope,
                             const V& offset) {
  return detail::at_degree(x, n, detail::kHighestDegree<V>, [&](const V& degree) {
    return chebyshev_sum(detail::shifted_if(shifted, x), degree, slope, offset);
  });
}

/// He for the rate 1, and H for the rate 2.
template <RealLanes V>
RUSHLIGHT_INLINE V hermite(const V& x, const V& n, const V& rate) {
  const Recurrence<V> recurrence{
      .lead = {x * rate, 0}, .lead_step = {0, 0}, .lag = 0, .lag_step = rate, .divides = false};
  return detail::at_degree(x, n, kLongestRecurrence<V>,
                           [&](const V& degree) { return recur(recurrence, degree, V(0)); });
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_legendre_polynomial_p(const V& x, const V& n) {
  const Recurrence<V> recurrence{
      .lead = {x, 0}, .lead_step = {x + x, 0}, .lag = 0, .lag_step = 1, .divides = true};
  return detail::at_any_degree(x, n, recurrence,
                               [&](const V& degree) { return high_legendre(x, degree); });
}

template <RealLanes V>
RUSHLIGHT_INLINE V special_laguerre_polynomial_l(const V& x, const V& n) {
  return detail::at_any_degree(x, n, detail::laguerre_recurrence(x, V(0)),
                               [&](const V& degree) { return high_laguerre(x, degree); });
}

/// C(n) + weight * C(n - 1), for Gegenbauer's polynomials C of that order, at x or its shift.
template <RealLanes V>
RUSHLIGHT_INLINE V gegenbauer(const V& x, const V& n, const V& order, const V& shifted,
                              const V& weight) {
  const DoubleWord<V> y = detail::shifted_if(shifted, x);
  const Recurrence<V> recurrence{.lead = y * (order + order),
                                 .lead_step = y + y,
                                 .lag = order + order - 1,
                                 .lag_step = 1,
                                 .divides = true};
  return detail::at_degree(x, n, kLongestRecurrence<V>,
                           [&](const V& degree) { return recur(recurrence, degree, weight); });
}

template <RealLanes V>
RUSHLIGHT_INLINE V associated_laguerre(const V& x, const V& n, const V& alpha) {
  return detail::at_degree(x, n, kLongestRecurrence<V>, [&](const V& degree) {
    return recur(detail::laguerre_recurrence(x, alpha), degree, V(0));
  });
}

}  // namespace rushlight::math
