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

template <class T>
RUSHLIGHT_INLINE Mask<Part<T>> is_number(const T& x) {
  return x == x;  // NOLINT(misc-redundant-expression)
}

template <class T>
struct NanSum : Sum<T> {
  RUSHLIGHT_INLINE typename Sum<T>::State start(const T& x) const {
    return {select(is_number(x), x, from_real<T>(0))};
  }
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

  RUSHLIGHT_INLINE Shortcut<State, Mask<V>> shortcut(const Batch<T>& terms) const {
    const T sum = pairwise_sum([&](std::size_t i) { return terms[i]; });
    return {start(sum), is_finite(sum)};
  }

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
class NanMean {
  using V = Part<T>;

 public:
  using Term = T;
  using State = std::array<T, 3>;
  static constexpr Cost kCost = Cost::Cheap;

  RUSHLIGHT_INLINE explicit NanMean(const V& count) : mean_(count) {}

  RUSHLIGHT_INLINE State identity() const {
    return {from_real<T>(0), from_real<T>(0), from_real<T>(0)};
  }
  RUSHLIGHT_INLINE State start(const T& x) const {
    const auto [sum, shrunk] = mean_.start(select(is_number(x), x, from_real<T>(0)));
    return {sum, shrunk, from_real<T>(select(is_number(x), V(1), 0))};
  }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
  }
  RUSHLIGHT_INLINE std::tuple<T> finish(const State& state) const {
    return {mean_.over({state[0], state[1]}, real_part(state[2]))};
  }

 private:
  Mean<T> mean_;
};

/// A fraction in the moderate range and its exponent, so that only the result can leave the range.
template <class T>
struct Product {
  using Term = T;
  using V = Part<T>;
  using State = std::array<T, 2>;
  static constexpr Cost kCost = Lanes<T> ? Cost::Cheap : Cost::Dear;

  RUSHLIGHT_INLINE State identity() const { return {from_real<T>(1), from_real<T>(0)}; }
  RUSHLIGHT_INLINE State start(const T& x) const {
    constexpr Element<V> kExponent = 2 * Format<V>::kModerateExponent;
    const V size = size_of(x);
    return {x * moderator(size), from_real<T>(by_range(size, -kExponent, 0, kExponent))};
  }
  RUSHLIGHT_INLINE State combine(const State& a, const State& b) const {
    const auto [fraction, carry] = start(a[0] * b[0]);
    return {fraction, a[1] + b[1] + carry};
  }
  RUSHLIGHT_INLINE std::tuple<T> finish(const State& state) const {
    return {partwise([&](const V& part) { return scale(part, real_part(state[1])); }, state[0])};
  }

  /// If no term is large, a partial product that underflowed cannot have grown moderate again.
  RUSHLIGHT_INLINE Shortcut<State, Mask<V>> shortcut(const Batch<T>& terms) const {
    constexpr Element<V> kLarge = Format<V>::kSingle ? 0x1p9 : 0x1p64;
    const T product = pairwise([&](std::size_t i) { return terms[i]; },
                               [](const T& a, const T& b) { return a * b; });
    const V top = pairwise([&](std::size_t i) { return size_of(terms[i]); },
                           [](const V& a, const V& b) { return larger(a, b); });
    const V size = size_of(product);
    return {{product, from_real<T>(0)},
            (top < kLarge) & (size > 1 / Format<V>::kModerate) & (size < Format<V>::kModerate)};
  }

 private:
  RUSHLIGHT_INLINE static V size_of(const T& x) {
    if constexpr (Lanes<T>) {
      return magnitude(x);
    } else {
      return larger(magnitude(x.re), magnitude(x.im));
    }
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
