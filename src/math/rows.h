#pragma once

// The row functions: each output comes from the inputs in its place and a few sums over their line.
// A function has:
//
//   kSums                    how many of `Sums` it uses
//   kForward                 whether it takes one input, as its distance below the line's peak;
//                            otherwise it takes the forward result and that result's gradient
//   keep(value)              what is worth remembering of an input between summing and the result
//   terms(kept, gradient)    one element's share of the sums
//   lowered(sums, distance)  forward only: the sums, had all inputs been further below the peak
//   settle(sums)             what the results need of a line's sums
//   result(kept, gradient, settled)

#include <array>
#include <limits>
#include <numbers>

#include "math/logarithm.h"

namespace rushlight::math {

/// e^x for x <= 0 or NaN. It has no branch, which masked inputs would take all the time.
template <RealLanes V>
RUSHLIGHT_INLINE V exp_of_negative(const V& x) {
  using F = Format<V>;
  using T = Element<V>;
  constexpr T kUnderflows = F::kSingle ? -104 : -746;
  // The power of two is made this much too large, so that it is always a normal number.
  constexpr int kHeadroom = 64;
  constexpr T kShifter = F::kShifter + (F::kBias + kHeadroom);
  const V shifted = multiply_add(x, std::numbers::log2e_v<T>, kShifter);
  const V exponent = shifted - kShifter;
  const V rest = multiply_add(exponent, -F::kLn2[1], multiply_add(exponent, -F::kLn2[0], x));
  const V fraction = multiply_add(multiply_add(polynomial(rest, F::kExpm1), rest, 1), rest, 1);
  const V power = bit_cast<V>(bit_cast<Unsigned<V>>(shifted) << F::kFractionBits);
  return select(x < kUnderflows, V(0), fraction * power) * T{0x1p-64};
}

template <RealLanes V>
using Sums = std::array<V, 3>;

/// At most one probability of a line is above this. Its slope, p (1 - p), would cancel in the usual
/// formulas, so they are rearranged to take 1 - p from the other elements.
inline constexpr float kDominant = 0.75F;

template <RealLanes V>
struct Softmax {
  static constexpr int kSums = 1;
  static constexpr bool kForward = true;

  RUSHLIGHT_INLINE static V keep(const V& x) { return exp_of_negative(x); }
  RUSHLIGHT_INLINE static Sums<V> terms(const V& power, const V& /*gradient*/) {
    return {power, 0, 0};
  }
  RUSHLIGHT_INLINE static Sums<V> lowered(const Sums<V>& sums, const V& distance) {
    return {sums[0] * exp_of_negative(distance), 0, 0};
  }
  RUSHLIGHT_INLINE static Sums<V> settle(const Sums<V>& sums) { return {V(1) / sums[0], 0, 0}; }
  RUSHLIGHT_INLINE static V result(const V& power, const V& /*gradient*/, const Sums<V>& settled) {
    return power * settled[0];
  }
};

/// The elements at the peak are counted apart from the sum of the others, which may be too small to
/// change 1 and is then all of the peak's result.
template <RealLanes V>
struct LogSoftmax {
  static constexpr int kSums = 2;
  static constexpr bool kForward = true;

  RUSHLIGHT_INLINE static V keep(const V& x) { return x; }
  RUSHLIGHT_INLINE static Sums<V> terms(const V& x, const V& /*gradient*/) {
    const Mask<V> at_peak = x == V(0);
    return {select(at_peak, V(0), exp_of_negative(x)), select(at_peak, V(1), 0), 0};
  }
  RUSHLIGHT_INLINE static Sums<V> lowered(const Sums<V>& sums, const V& distance) {
    const V still_at_peak = select(distance == V(0), sums[1], 0);
    return {(sums[0] + (sums[1] - still_at_peak)) * exp_of_negative(distance), still_at_peak, 0};
  }
  RUSHLIGHT_INLINE static Sums<V> settle(const Sums<V>& sums) {
    const V excess = sums[0] + (sums[1] - 1);
    return {select(excess >= V(0), log1p_ordinary(excess), Format<V>::kNan), 0, 0};
  }
  RUSHLIGHT_INLINE static V result(const V& x, const V& /*gradient*/, const Sums<V>& settled) {
    return x - settled[0];
  }
};

/// p * (g - sum(p * g)), with the dominant element's g first taken from every g.
template <RealLanes V>
struct SoftmaxBackward {
  static constexpr int kSums = 3;
  static constexpr bool kForward = false;

  RUSHLIGHT_INLINE static V keep(const V& p) { return p; }
  RUSHLIGHT_INLINE static Sums<V> terms(const V& p, const V& gradient) {
    const Mask<V> dominant = p > V(kDominant);
    const V other = select(dominant, V(0), p);
    return {select(dominant, gradient, 0), other * gradient, other};
  }
  RUSHLIGHT_INLINE static Sums<V> settle(const Sums<V>& sums) {
    return {sums[0], multiply_add(-sums[0], sums[2], sums[1]), 0};
  }
  RUSHLIGHT_INLINE static V result(const V& p, const V& gradient, const Sums<V>& settled) {
    return p * ((gradient - settled[0]) - settled[1]);
  }
};

/// g - e^y * sum(g), with the dominant element's g summed apart.
template <RealLanes V>
struct LogSoftmaxBackward {
  static constexpr int kSums = 2;
  static constexpr bool kForward = false;

  RUSHLIGHT_INLINE static V keep(const V& y) { return y; }
  RUSHLIGHT_INLINE static Sums<V> terms(const V& y, const V& gradient) {
    return {select(is_dominant(y), gradient, 0), select(is_dominant(y), V(0), gradient), 0};
  }
  RUSHLIGHT_INLINE static Sums<V> settle(const Sums<V>& sums) {
    return {sums[0] + sums[1], sums[1], 0};
  }
  RUSHLIGHT_INLINE static V result(const V& y, const V& gradient, const Sums<V>& settled) {
    const V p = exp_of_negative(y);
    const auto without_cancelling = [&] {
      const V p_less_one = multiply_add(y * y, polynomial(y, Format<V>::kExpm1), y);
      return multiply_add(-p, settled[1], -p_less_one * gradient);
    };
    return where_needed(is_dominant(y), without_cancelling, multiply_add(-p, settled[0], gradient));
  }

 private:
  /// About the logarithm of `kDominant`, and within the range of `Format::kExpm1`.
  RUSHLIGHT_INLINE static Mask<V> is_dominant(const V& y) { return y > V(-0.25); }
};

/// The sums over some elements of a line and, for a forward function, the peak that they refer to.
template <RealLanes V>
struct RowSummary {
  /// The peak of no elements. It is finite, so that elements at minus infinity lie below it.
  static constexpr Element<V> kNoPeak = std::numeric_limits<Element<V>>::lowest();

  V peak = kNoPeak;
  Sums<V> sums = {0, 0, 0};
};

template <class Function, RealLanes V>
RUSHLIGHT_INLINE Sums<V> add_sums(Sums<V> a, const Sums<V>& b) {
#pragma GCC unroll 3
  for (int i = 0; i < Function::kSums; ++i) a[i] = a[i] + b[i];
  return a;
}

/// The same elements' summary for a peak that is no lower.
template <class Function, RealLanes V>
RUSHLIGHT_INLINE RowSummary<V> raise_peak(const RowSummary<V>& summary, const V& peak) {
  if constexpr (Function::kForward) {
    return {peak, Function::lowered(summary.sums, summary.peak - peak)};
  } else {
    return summary;
  }
}

template <class Function, RealLanes V>
RUSHLIGHT_INLINE RowSummary<V> merge_summaries(const RowSummary<V>& a, const RowSummary<V>& b) {
  const V peak = larger(a.peak, b.peak);
  return {peak, add_sums<Function>(raise_peak<Function>(a, peak).sums,
                                   raise_peak<Function>(b, peak).sums)};
}

template <class Function, RealLanes V>
RUSHLIGHT_INLINE V kept_of(const V& input, const V& peak) {
  return Function::keep(Function::kForward ? input - peak : input);
}

}  // namespace rushlight::math
