#pragma once

// The scale at which eigenvalues and singular values are sought.

#include "math/parts.h"

namespace rushlight::math {

/// The bits of a number's largest magnitude. Their maximum over a matrix keeps a NaN.
template <RealLanes V>
RUSHLIGHT_INLINE Signed<V> extent_of(const V& x) {
  return bit_cast<Signed<V>>(magnitude(x));
}
template <RealLanes V>
RUSHLIGHT_INLINE Signed<V> extent_of(const Complex<V>& z) {
  return larger(extent_of(z.re), extent_of(z.im));
}

/// Multiplies a matrix by a power of two, so that its largest entry is near 2^kExponent. Sums of
/// products of two entries then cannot overflow, and most of the range lies below them.
template <RealLanes V>
class Rescaling {
  using F = Format<V>;
  using U = Unsigned<V>;

 public:
  static constexpr int kExponent = F::kSingle ? 40 : 400;
  /// Anything smaller may be dropped: it is about epsilon squared of the matrix, or less.
  static constexpr Element<V> kFloor = F::kSingle ? 0x1p-8 : 1;
  /// A sum of squares above this has lost nothing to underflow.
  static constexpr Element<V> kLeastSquare = F::kSmallestNormal / F::kEpsilon;

  /// The factor need not be a floating-point number, so this holds its square root. That is NaN for
  /// a matrix that is not finite.
  RUSHLIGHT_INLINE explicit Rescaling(const V& root) : root_(root) {}

  RUSHLIGHT_INLINE static Rescaling of(const Signed<V>& extent, int exponent = kExponent) {
    const U field = (U(3 * F::kBias + exponent) - (bit_cast<U>(extent) >> F::kFractionBits)) >> 1;
    const V root = bit_cast<V>(field << F::kFractionBits);
    return Rescaling(select(is_finite(bit_cast<V>(extent)), root, F::kNan));
  }

  RUSHLIGHT_INLINE V root() const { return root_; }
  RUSHLIGHT_INLINE Mask<V> failed() const { return is_nan(root_); }

  template <class Entry>
  RUSHLIGHT_INLINE Entry apply(const Entry& x) const {
    return x * root_ * root_;
  }

  RUSHLIGHT_INLINE V undo(const V& x) const {
    constexpr auto kTwiceBias = typename F::Bits{2 * F::kBias} << F::kFractionBits;
    const V inverse = bit_cast<V>(U(kTwiceBias) - bit_cast<U>(root_));
    return select(failed(), root_, x * inverse * inverse);
  }

 private:
  V root_;
};

}  // namespace rushlight::math
