#pragma once

// The least and the greatest term. NaN outdoes every number in both directions.

#include <limits>

#include "math/reducer.h"

namespace rushlight::math {

template <Lanes V>
inline constexpr Element<V> kGreatest = RealLanes<V> ? std::numeric_limits<Element<V>>::infinity()
                                                     : std::numeric_limits<Element<V>>::max();
template <Lanes V>
inline constexpr Element<V> kLeast =
    RealLanes<V> ? -kGreatest<V> : std::numeric_limits<Element<V>>::min();

/// The least term, the greatest, and the sum of magnitudes, which is NaN just if some term is.
template <Lanes V>
struct Extremes {
  using Term = V;
  using State = std::array<V, 3>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE State identity() const { return {kGreatest<V>, kLeast<V>, 0}; }
  RUSHLIGHT_INLINE State start(const V& x) const { return {x, x, magnitude(x)}; }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    return {smaller(a[0], b[0]), larger(a[1], b[1]), a[2] + b[2]};
  }
  RUSHLIGHT_INLINE std::tuple<V, V> finish(const State& state) const {
    const auto& [least, greatest, sum] = state;
    return {select(is_nan(sum), sum, least), select(is_nan(sum), sum, greatest)};
  }
};

template <IntegerLanes V>
struct Extremes<V> {
  using Term = V;
  using State = std::array<V, 2>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE State identity() const { return {kGreatest<V>, kLeast<V>}; }
  RUSHLIGHT_INLINE State start(const V& x) const { return {x, x}; }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    return {smaller(a[0], b[0]), larger(a[1], b[1])};
  }
  RUSHLIGHT_INLINE std::tuple<V, V> finish(const State& state) const {
    return {state[0], state[1]};
  }
};

template <RealLanes V>
struct Magnitudes : Extremes<V> {
  using typename Extremes<V>::State;

  RUSHLIGHT_INLINE State start(const V& x) const { return Extremes<V>::start(magnitude(x)); }
  RUSHLIGHT_INLINE std::tuple<V, V, V> finish(const State& state) const {
    const auto [least, greatest] = Extremes<V>::finish(state);
    return {least, greatest, state[2]};
  }
};

/// The greatest key, and the bits of its first position. A key is a term, in reverse order if the
/// least is wanted.
template <Lanes V>
class FirstExtreme {
  using U = Unsigned<V>;

 public:
  using Term = V;
  using State = std::array<V, 2>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE explicit FirstExtreme(const V& wants_least)
      : reverser_(select(wants_least == V(0), U(0), RealLanes<V> ? ~(~U(0) >> 1) : ~U(0))) {}

  RUSHLIGHT_INLINE State identity() const { return {kLeast<V>, bit_cast<V>(~U(0))}; }
  RUSHLIGHT_INLINE State start(const V& x, const U& position) const {
    return {reorder(x), bit_cast<V>(position)};
  }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    const Mask<V> is_earlier = bit_cast<U>(a[1]) < bit_cast<U>(b[1]);
    Mask<V> wins = (a[0] > b[0]) | ((a[0] == b[0]) & is_earlier);
    if constexpr (RealLanes<V>) wins = wins | (is_nan(a[0]) & (is_earlier | !is_nan(b[0])));
    return select_state(wins, a, b);
  }
  RUSHLIGHT_INLINE std::tuple<V, U> finish(const State& state) const {
    return {reorder(state[0]), bit_cast<U>(state[1])};
  }

  /// It holds where there is no NaN.
  RUSHLIGHT_INLINE Shortcut<State, Mask<V>> shortcut(const Batch<V>& terms,
                                                     const Batch<U>& positions) const {
    const State best = pairwise([&](std::size_t i) { return start(terms[i], positions[i]); },
                                [](const State& earlier, const State& later) {
                                  return select_state(later[0] > earlier[0], later, earlier);
                                });
    if constexpr (RealLanes<V>) {
      return {best, !is_nan(pairwise_sum([&](std::size_t i) { return terms[i]; }))};
    } else {
      return {best, V(0) == V(0)};
    }
  }

 private:
  RUSHLIGHT_INLINE V reorder(const V& x) const { return bit_cast<V>(bit_cast<U>(x) ^ reverser_); }

  U reverser_;
};

}  // namespace rushlight::math
