#pragma once

// Sums of squares that neither overflow nor underflow: the Euclidean norm and the variance.

#include "math/reducer.h"

namespace rushlight::math {

/// Small, moderate and large numbers are squared and summed apart, each at a scale of its own
/// (Blue, "A portable Fortran program to find the Euclidean norm of a vector", 1978).
template <RealLanes V>
struct Norm2 {
  using Term = V;
  using State = std::array<V, 3>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE State identity() const { return {0, 0, 0}; }
  RUSHLIGHT_INLINE State start(const V& x) const { return weighted(x, 1); }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
  }
  RUSHLIGHT_INLINE std::tuple<V> finish(const State& state) const {
    const Scaled<V> sum = total(state);
    return {sqrt(sum.fraction) * power_of_two(sum.exponent)};
  }

  RUSHLIGHT_INLINE Shortcut<State, Mask<V>> shortcut(const Batch<V>& terms) const {
    return {{0, pairwise_sum([&](std::size_t i) { return terms[i] * terms[i]; }), 0},
            is_moderate(pairwise_sum([&](std::size_t i) { return magnitude(terms[i]); }))};
  }

  /// The state for weight * x^2.
  RUSHLIGHT_INLINE static State weighted(const V& x, const V& weight) {
    const V factor = moderator(magnitude(x));
    const V square = (x * factor) * (x * factor) * weight;
    return {select(factor > V(1), square, 0), select(factor == V(1), square, 0),
            select(factor < V(1), square, 0)};
  }

  /// The sum is fraction * 4^exponent. Only the class beneath the highest can change it.
  RUSHLIGHT_INLINE static Scaled<V> total(const State& state) {
    using F = Format<V>;
    constexpr Element<V> kShrink = 1 / (F::kModerate * F::kModerate);
    constexpr Element<V> kExponent = 2 * F::kModerateExponent;
    const auto& [small, moderate, large] = state;
    const Mask<V> has_large = large != V(0);
    const Mask<V> only_small = (!has_large) & (moderate == V(0));
    const V lesser = select(has_large, moderate, small);
    const V sum = select(has_large, large, moderate) + lesser * kShrink * kShrink;
    return {select(only_small, small, sum),
            select(has_large, V(kExponent), select(only_small, V(-kExponent), 0))};
  }
};

/// The count, the mean as a double word, and the `Norm2` of half the deviations, since a whole one
/// may overflow. States are combined as in Chan, Golub and LeVeque, "Updating formulae and a
/// pairwise algorithm for computing sample variances" (1979).
template <RealLanes V>
class Moments {
 public:
  using Term = V;
  using State = std::array<V, 6>;
  static constexpr Cost kCost = Cost::Dear;

  RUSHLIGHT_INLINE explicit Moments(const V& degrees_of_freedom) : freedom_(degrees_of_freedom) {}

  RUSHLIGHT_INLINE State identity() const { return {0, 0, 0, 0, 0, 0}; }
  RUSHLIGHT_INLINE State start(const V& x) const {
    return {1, x, 0, 0, select(is_finite(x), V(0), Format<V>::kNan), 0};
  }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    const V count = a[0] + b[0];
    const V half_gap = (b[1] * 0.5 - a[1] * 0.5) + (b[2] - a[2]) * 0.5;
    // The mean moves from that of the more terms, so by no more than half the gap.
    const Mask<V> from_a = a[0] >= b[0];
    const V share = divide_moderate(smaller(a[0], b[0]), larger(count, 1));
    const V move = select(from_a, half_gap, -half_gap) * (share + share);
    const DoubleWord<V> mean =
        exact_sum(select(from_a, a[1], b[1]), select(from_a, a[2], b[2]) + move);
    const Mask<V> finite = is_finite(half_gap);
    const auto between = Norm2<V>::weighted(half_gap, larger(a[0], b[0]) * share);
    return {count,
            select(finite, mean.high, a[1] + b[1]),
            select(finite, mean.low, 0),
            a[3] + b[3] + between[0],
            a[4] + b[4] + between[1],
            a[5] + b[5] + between[2]};
  }
  RUSHLIGHT_INLINE std::tuple<V, V, V> finish(const State& state) const {
    constexpr Element<V> kExponent = Format<V>::kModerateExponent;
    const Scaled<V> sum = Norm2<V>::total({state[3], state[4], state[5]});
    const V quotient = divide(sum.fraction * moderator(sum.fraction), freedom_);
    const V exponent = sum.exponent + by_range(sum.fraction, -kExponent, 0, kExponent) + 1;
    return {scale(quotient, exponent + exponent), scale(sqrt(quotient), exponent),
            state[1] + state[2]};
  }

  /// Differences from the first term are exact if they are small, whatever the terms' size.
  RUSHLIGHT_INLINE Shortcut<State, Mask<V>> shortcut(const Batch<V>& terms) const {
    const auto offset = [&](std::size_t i) { return terms[i] - terms[0]; };
    const V mean = pairwise_sum(offset) * (Element<V>{1} / kBatch);
    const V squares =
        pairwise_sum([&](std::size_t i) { return (offset(i) - mean) * (offset(i) - mean); });
    return {{kBatch, terms[0], mean, 0, squares * 0.25, 0},
            is_moderate(pairwise_sum([&](std::size_t i) { return magnitude(offset(i)); }))};
  }

 private:
  V freedom_;
};

}  // namespace rushlight::math
