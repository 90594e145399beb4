#pragma once

// One Householder reflector, as LAPACK's larfg defines it. An `Entry` is a `RealLanes` type or a
// `Complex` of one.

#include "math/parts.h"
#include "math/pivot.h"

namespace rushlight::math {

/// sum + conj(x) * y: a term of an inner product.
template <RealLanes V>
RUSHLIGHT_INLINE V add_inner_term(const V& sum, const V& x, const V& y) {
  return multiply_add(x, y, sum);
}
template <RealLanes V>
RUSHLIGHT_INLINE Complex<V> add_inner_term(const Complex<V>& sum, const Complex<V>& x,
                                           const Complex<V>& y) {
  return multiply_add(conj(x), y, sum);
}

/// The tau of a reflector, or of its adjoint.
template <class Entry>
RUSHLIGHT_INLINE Entry tau_of(const Entry& tau, bool adjoint) {
  if constexpr (Lanes<Entry>) {
    return tau;
  } else {
    return {tau.re, adjoint ? -tau.im : tau.im};
  }
}

/// H = I - tau v v^H, for which H^H takes a column (head, tail) to (beta, 0, ..., 0). The first
/// entry of v is one. H is the identity if the head is real and the tail zero.
///
/// No square overflows or underflows, since the column is first scaled by a power of two. The
/// caller makes the two passes over the tail, so that it may share them among threads.
template <class Entry>
class Reflector {
  using V = Part<Entry>;

 public:
  /// The first pass folds the tail with this, from zero.
  RUSHLIGHT_INLINE static V grow(const V& largest, const Entry& x) {
    if constexpr (Lanes<Entry>) {
      return larger(largest, magnitude(x));
    } else {
      return larger(largest, larger(magnitude(x.re), magnitude(x.im)));
    }
  }

  /// The power of two that brings `largest` near one.
  RUSHLIGHT_INLINE static V scale_for(const V& largest) {
    return detail::pivot_scale<V>(pivot_merit(largest));
  }

  /// The second pass folds tail * scale_for(grow(largest, head)) with this, from zero.
  RUSHLIGHT_INLINE static V add_square(const V& sum, const Entry& x) {
    if constexpr (Lanes<Entry>) {
      return multiply_add(x, x, sum);
    } else {
      return multiply_add(x.im, x.im, multiply_add(x.re, x.re, sum));
    }
  }

  /// From the results of the two passes.
  RUSHLIGHT_INLINE Reflector(const Entry& head, const V& largest, const V& squares)
      : scale_(scale_for(grow(largest, head))) {
    const Entry alpha = head * scale_;
    const V norm = square_root(add_square(squares, alpha));
    const V opposite = copy_sign(norm, real_part(alpha));
    const V gap = real_part(alpha) + opposite;
    // `largest` may have missed a NaN, and a device may take subnormal numbers as zero.
    Mask<V> trivial = (largest == V(0)) & (squares == V(0));
    if constexpr (Lanes<Entry>) {
      tau_ = gap / opposite;
      weight_ = V(1) / gap;
    } else {
      trivial = trivial & (head.im == V(0));
      const Entry difference{gap, alpha.im};
      tau_ = {gap / opposite, alpha.im / opposite};
      weight_ = conj(difference) * (V(1) / add_square(0, difference));
    }
    trivial = trivial | (norm == V(0));
    tau_ = select(trivial, from_real<Entry>(0), tau_);
    weight_ = select(trivial, from_real<Entry>(0), weight_);
    beta_ = select(trivial, real_part(head), -opposite * reciprocal_of(scale_));
  }

  /// Makes both passes over `count` entries that are `stride` apart, of which the first is the
  /// head. Then puts beta and the rest of v in their place.
  RUSHLIGHT_INLINE static Reflector in_place(Entry* column, int count, std::ptrdiff_t stride = 1) {
    V largest = 0;
    for (int i = 1; i < count; ++i) largest = grow(largest, column[i * stride]);
    const V scale = scale_for(grow(largest, column[0]));
    V squares = 0;
    for (int i = 1; i < count; ++i) squares = add_square(squares, column[i * stride] * scale);
    Reflector reflector(column[0], largest, squares);
    column[0] = from_real<Entry>(reflector.beta());
    for (int i = 1; i < count; ++i) column[i * stride] = reflector.entry_for(column[i * stride]);
    return reflector;
  }

  RUSHLIGHT_INLINE V beta() const { return beta_; }
  RUSHLIGHT_INLINE Entry tau() const { return tau_; }
  /// The entry of v that takes the place of one of the tail.
  RUSHLIGHT_INLINE Entry entry_for(const Entry& x) const { return x * scale_ * weight_; }
  /// The second of the two factors in `entry_for`.
  RUSHLIGHT_INLINE Entry weight() const { return weight_; }

 private:
  RUSHLIGHT_INLINE static V reciprocal_of(const V& power_of_two) {
    using F = Format<V>;
    constexpr auto kTwiceBias = typename F::Bits{2 * F::kBias} << F::kFractionBits;
    return bit_cast<V>(Unsigned<V>(kTwiceBias) - bit_cast<Unsigned<V>>(power_of_two));
  }

  V scale_;
  V beta_;
  Entry tau_;
  Entry weight_;
};

}  // namespace rushlight::math
