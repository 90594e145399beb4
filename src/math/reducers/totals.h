#pragma once

// Sums, means, products and counts.

#include "math/reducer.h"

namespace rushlight::math {

template <class T>
struct Sum {
  using Term = T;
  using State = std::array<T, 1>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE State identity() const { return {from_real<T>(0)}; }
  RUSHLIGHT_INLINE State start(const T& x) const { return {x}; }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const { return {a[0] + b[0]}; }
  RUSHLIGHT_INLINE std::tuple<T> finish(const State& state) const { return {state[0]}; }
};

/// Beside the sum it keeps that of the terms shrunk by a power of two, which cannot overflow.
template <class T>
class Mean {
  using V = Part<T>;

 public:
  using Term = T;
  using State = std::array<T, 2>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE explicit Mean(const V& count)
      : count_(count), shrink_(power_of_two(-split(count).exponent, -2)) {}

  RUSHLIGHT_INLINE State identity() const { return {from_real<T>(0), from_real<T>(0)}; }
  RUSHLIGHT_INLINE State start(const T& x) const { return {x, x * shrink_}; }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    return {a[0] + b[0], a[1] + b[1]};
  }
  RUSHLIGHT_INLINE std::tuple<T> finish(const State& state) const { return {over(state, count_)}; }

  RUSHLIGHT_INLINE T over(const State& state, const V& count) const {
    const auto quotient = [&](const V& sum, const V& shrunk) {
      const Mask<V> fits = is_finite(sum);
      return divide(select(fits, sum, shrunk), select(fits, count, count * shrink_));
    };
    return partwise(quotient, state[0], state[1]);
  }

 private:
  V count_;
  V shrink_;
};

/// The state of a `Mean`, and the count of the terms that are numbers.
template <class T>
class NanTotals {
  using V = Part<T>;

 public:
  using Term = T;
  using State = std::array<T, 3>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE explicit NanTotals(const V& count) : mean_(count) {}

  RUSHLIGHT_INLINE State identity() const {
    return {from_real<T>(0), from_real<T>(0), from_real<T>(0)};
  }
  RUSHLIGHT_INLINE State start(const T& x) const {
    const Mask<V> is_number = x == x;  // NOLINT(misc-redundant-expression)
    const auto [sum, shrunk] = mean_.start(select(is_number, x, from_real<T>(0)));
    return {sum, shrunk, from_real<T>(select(is_number, V(1), 0))};
  }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
  }
  RUSHLIGHT_INLINE std::tuple<T, T> finish(const State& state) const {
    return {state[0], mean_.over({state[0], state[1]}, real_part(state[2]))};
  }

 private:
  Mean<T> mean_;
};

/// A fraction and its exponent, so that only the result can overflow or underflow.
template <class T>
struct Product {
  using Term = T;
  using V = Part<T>;
  using State = std::array<T, 2>;
  static constexpr Cost kCost = Cost::Dear;

  RUSHLIGHT_INLINE State identity() const { return {from_real<T>(1), from_real<T>(0)}; }
  RUSHLIGHT_INLINE State start(const T& x) const {
    if constexpr (Lanes<T>) {
      const Scaled<V> parts = split(x);
      return {parts.fraction, parts.exponent};
    } else {
      const V exponent = split(size_of(x)).exponent;
      return {scaled(x, -exponent), from_real<T>(exponent)};
    }
  }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    const auto [fraction, carry] = start(a[0] * b[0]);
    return {fraction, a[1] + b[1] + carry};
  }
  RUSHLIGHT_INLINE std::tuple<T> finish(const State& state) const {
    return {scaled(state[0], real_part(state[1]))};
  }

  /// A partial product that underflowed cannot have grown by more than all large terms together.
  RUSHLIGHT_INLINE Shortcut<State, Mask<V>> shortcut(const Batch<T>& terms) const {
    const auto times = [](const auto& a, const auto& b) { return a * b; };
    const T product = pairwise([&](std::size_t i) { return terms[i]; }, times);
    const V growth = pairwise([&](std::size_t i) { return larger(size_of(terms[i]), 1); }, times);
    const V least = growth * (Format<V>::kSmallestNormal / Format<V>::kEpsilon);
    return {start(product), is_finite(product) & (size_of(product) > least)};
  }

 private:
  RUSHLIGHT_INLINE static V size_of(const T& x) {
    if constexpr (Lanes<T>) {
      return magnitude(x);
    } else {
      return larger(magnitude(x.re), magnitude(x.im));
    }
  }
  RUSHLIGHT_INLINE static T scaled(const T& x, const V& exponent) {
    return partwise([&](const V& part) { return scale(part, exponent); }, x);
  }
};

template <IntegerLanes V>
struct Product<V> {
  using Term = V;
  using State = std::array<V, 1>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE State identity() const { return {1}; }
  RUSHLIGHT_INLINE State start(const V& x) const { return {x}; }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const { return {a[0] * b[0]}; }
  RUSHLIGHT_INLINE std::tuple<V> finish(const State& state) const { return {state[0]}; }
};

/// As bits: how many terms are not zero, and 1 if none is zero.
template <Lanes V>
struct Nonzero {
  using Term = V;
  using U = Unsigned<V>;
  using State = std::array<V, 2>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE State identity() const { return {bit_cast<V>(U(0)), bit_cast<V>(U(1))}; }
  /// It tests the bits, since a device may compare a subnormal number as zero.
  RUSHLIGHT_INLINE State start(const V& x) const {
    const U bits = RealLanes<V> ? bit_cast<U>(x) << 1 : bit_cast<U>(x);
    const V one_or_none = bit_cast<V>(select(bits == U(0), U(0), U(1)));
    return {one_or_none, one_or_none};
  }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    return {bit_cast<V>(bit_cast<U>(a[0]) + bit_cast<U>(b[0])),
            bit_cast<V>(bit_cast<U>(a[1]) & bit_cast<U>(b[1]))};
  }
  RUSHLIGHT_INLINE std::tuple<U, U> finish(const State& state) const {
    return {bit_cast<U>(state[0]), bit_cast<U>(state[1])};
  }
};

}  // namespace rushlight::math
