#pragma once

// The arithmetic of core/plans/standardize.h. `V` may also be a plain number, so nothing is fused.

#include "rushlight/lanes.h"

namespace rushlight::math {

template <class V>
RUSHLIGHT_INLINE V standardized(const V& x, const V& mean, const V& rstd) {
  return (x - mean) * rstd;
}

/// Over some elements, the sums of two terms: a deviation and its square in a forward pass, and in
/// a backward pass a gradient and its product with the standardized input.
template <class V>
struct TermSums {
  RUSHLIGHT_INLINE static TermSums of(const V& term, const V& partner) {
    return {term, term * partner};
  }
  RUSHLIGHT_INLINE TermSums operator+(const TermSums& other) const {
    return {plain + other.plain, products + other.products};
  }
  RUSHLIGHT_INLINE TermSums operator*(const V& factor) const {
    return {plain * factor, products * factor};
  }

  V plain;
  V products;
};

/// Turns the sums of `count` deviations from one centre into those from a centre that is `shift`
/// lower. With centres near the mean a variance does not cancel, however large that mean is.
template <class V>
RUSHLIGHT_INLINE TermSums<V> recentred(const TermSums<V>& sums, const V& count, const V& shift) {
  const V plain = sums.plain + count * shift;
  return {plain, sums.products + shift * (sums.plain + plain)};
}

/// `gradient` includes the weight, and `means` are those of the set's backward terms.
template <class V>
RUSHLIGHT_INLINE V standardized_backward(const V& gradient, const V& standard,
                                         const TermSums<V>& means, const V& rstd) {
  return (gradient - means.plain - standard * means.products) * rstd;
}

}  // namespace rushlight::math
