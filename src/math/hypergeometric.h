#pragma once

// Two series that give slopes where a difference of special functions would cancel. The derivative
// of each is a multiple of itself with other parameters.

#include "math/floats.h"

namespace rushlight::math {
namespace detail {

/// The sum of the terms from 1 on, of which the one after the kth is `ratio(k)` times as large. It
/// ends where they are negligible or would grow.
template <RealLanes V, class Ratio>
RUSHLIGHT_INLINE V sum_while_falling(Ratio ratio) {
  // The count of terms, the last one, the sum without the first, and the next ratio.
  using State = std::array<V, 4>;
  const auto unfinished = [](const State& state) {
    return (magnitude(state[1]) > Format<V>::kEpsilon / 4) & (magnitude(state[3]) < V(1));
  };
  const auto step = [&](const State& state) {
    const auto& [k, term, sum, next_ratio] = state;
    return State{k + 1, term * next_ratio, multiply_add(term, next_ratio, sum), ratio(k)};
  };
  return iterate<V, 4>({V(1), V(1), V(0), ratio(V(0))}, unfinished, step)[2] + 1;
}

}  // namespace detail

/// For |w| below b.
template <RealLanes V>
RUSHLIGHT_INLINE V hypergeometric_0f1(const V& w, const V& b) {
  return detail::sum_while_falling<V>([&](const V& k) { return w / ((b + k) * (k + 1)); });
}

/// It diverges, but for a small w its least term is about e^(-1 / |w|).
template <RealLanes V>
RUSHLIGHT_INLINE V hypergeometric_2f0(const V& w, const V& a, const V& b) {
  return detail::sum_while_falling<V>([&](const V& k) { return w * (a + k) * (b + k) / (k + 1); });
}

}  // namespace rushlight::math
