#pragma once

// The modified Bessel functions of the first kind.

#include "math/error_function.h"

namespace rushlight::math {
namespace detail {

/// `near` up to |x| = 9, and beyond that e^|x| / sqrt(|x|) times a polynomial in 1 / |x|.
template <RealLanes V, std::size_t kCount>
RUSHLIGHT_INLINE V modified_bessel(const V& x, const V& near, const Element<V> (&far)[kCount]) {
  const auto asymptotic = [&] {
    const V size = smaller(magnitude(x), ExpArgument<V>::kSaturated);
    const V series = polynomial(V(1) / size - 0.0625, far);
    return times_exp(divide_moderate(series, sqrt_moderate(size)), size, 0);
  };
  return where_needed(magnitude(x) > V(9), asymptotic, near);
}

}  // namespace detail

template <RealLanes V>
RUSHLIGHT_INLINE V i0(const V& x) {
  const V square = x * x;
  const V near = multiply_add(square, polynomial(square, Special<V>::kI0), 1);
  return detail::modified_bessel(x, near, Special<V>::kI0Far);
}

template <RealLanes V>
RUSHLIGHT_INLINE V i1(const V& x) {
  const V square = x * x;
  const V near = magnitude(x) * multiply_add(square, polynomial(square, Special<V>::kI1), 0.5);
  return flip_sign(detail::modified_bessel(x, near, Special<V>::kI1Far), x);
}

}  // namespace rushlight::math
