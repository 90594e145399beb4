#pragma once

// Counter-based random numbers: each value is a function of the seed and its position alone.

#include "core/plans/random.h"
#include "math/logarithm.h"
#include "math/trigonometric.h"

namespace rushlight::math {

/// Philox-4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2,
/// 3" (2011).
template <IntegerLanes U>
RUSHLIGHT_INLINE std::array<U, 4> philox(std::array<U, 4> counter, std::array<U, 2> key) {
  const U first = 0xD2511F53U;
  const U second = 0xCD9E8D57U;
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    counter = {multiply_high(counter[2], second) ^ counter[1] ^ key[0], counter[2] * second,
               multiply_high(counter[0], first) ^ counter[3] ^ key[1], counter[0] * first};
    key = {key[0] + U(0x9E3779B9U), key[1] + U(0xBB67AE85U)};
  }
  return counter;
}

/// A number in [0, 1) from the top `precision` bits.
template <RealLanes V>
RUSHLIGHT_INLINE V uniform(const Unsigned<V>& bits, int precision) {
  const auto unit = Element<V>{1} / static_cast<Element<V>>(std::int64_t{1} << precision);
  return convert<V>(bit_cast<Signed<V>>(bits >> (Format<V>::kWidth - precision))) * unit;
}

/// A number in (0, 1]. The low bits are kept, since tails come from the smallest values.
template <RealLanes V>
RUSHLIGHT_INLINE V above_zero(const Unsigned<V>& bits) {
  constexpr Element<V> kUnit = 1 / static_cast<Element<V>>(Format<V>::kSignMask);
  return convert<V>(bit_cast<Signed<V>>((bits >> 1) | Unsigned<V>(1))) * kUnit;
}

/// The same in (0, 1).
template <RealLanes V>
RUSHLIGHT_INLINE V chance(const Unsigned<V>& bits) {
  return smaller(above_zero<V>(bits), 1 - Format<V>::kEpsilon / 2);
}

/// -log(x + extra), for x in (0, 1] and an `extra` that is below its last place.
template <RealLanes V>
RUSHLIGHT_INLINE V surprise(const V& x, const V& extra = kNothing<V>) {
  const Scaled<V> parts = split_near_one(x);
  return magnitude(log_of_parts(parts.fraction - 1, parts.exponent, extra));
}

template <RealLanes V>
RUSHLIGHT_INLINE SinCos<V> turn_of(const Unsigned<V>& bits) {
  using F = Format<V>;
  constexpr Element<V> kUnit = 1 / static_cast<Element<V>>(F::kSignMask);
  const V rest = convert<V>(bit_cast<Signed<V>>(bits << 2)) * (kUnit * F::kHalfPi[0] / 2);
  return sin_cos(Angle<V>{bits >> (F::kWidth - 2), {rest, 0}});
}

/// Two independent standard normal numbers, by the Box-Muller transform.
template <RealLanes V>
RUSHLIGHT_INLINE std::array<V, 2> normal_pair(const Unsigned<V>& a, const Unsigned<V>& b) {
  const V radius = square_root(surprise(above_zero<V>(a)) * 2);
  const SinCos<V> turn = turn_of<V>(b);
  return {radius * turn.cos, radius * turn.sin};
}

/// The top bit chooses the half of the distribution, and the others the distance from its end, so
/// that small values are as finely drawn as large ones. None is zero.
template <RealLanes V>
RUSHLIGHT_INLINE V exponential(const Unsigned<V>& bits) {
  const V distance = above_zero<V>(bits << 1) * 0.5;
  const Mask<V> is_large = bit_cast<Signed<V>>(bits) < Signed<V>(0);
  const DoubleWord<V> near_one = ordered_sum(V(1), -distance);
  return surprise(select(is_large, distance, near_one.high), select(is_large, V(0), near_one.low));
}

/// The tangent of an angle that is never a multiple of a right one.
template <RealLanes V>
RUSHLIGHT_INLINE V cauchy(const Unsigned<V>& bits) {
  const SinCos<V> turn = turn_of<V>(bits | Unsigned<V>(1));
  return turn.sin / turn.cos;
}

/// Turns random bits into the real numbers of a `Law`.
template <RealLanes V>
struct Sampler {
  /// For any distribution but `Normal` and `Integers`.
  RUSHLIGHT_INLINE V one(const Unsigned<V>& bits) const {
    switch (distribution) {
      case Distribution::Uniform: return smaller(placed(uniform<V>(bits, precision)), most);
      case Distribution::Exponential: return placed(exponential<V>(bits));
      case Distribution::Cauchy: return placed(cauchy<V>(bits));
      case Distribution::Bernoulli: return select(chance<V>(bits) < probability, V(1), 0);
      default: return chance<V>(bits);
    }
  }

  RUSHLIGHT_INLINE std::array<V, 2> two_normal(const Unsigned<V>& a, const Unsigned<V>& b) const {
    const std::array<V, 2> pair = normal_pair<V>(a, b);
    return {placed(pair[0]), placed(pair[1])};
  }

  /// Not fused, so that all devices round alike.
  RUSHLIGHT_INLINE V placed(const V& x) const { return x * scale + shift; }

  Distribution distribution;
  int precision;
  V scale;
  V shift;
  V most;
  V probability;
};

/// The whole part of `count` times the 128-bit fraction, so no result is more likely than another
/// by more than 2^-64 of its own probability. A count of zero is 2^64.
template <IntegerLanes U>
RUSHLIGHT_INLINE U integer_below(const U& count, const U& high, const U& low) {
  const U partial = high * count;
  const U carry = select(partial + multiply_high(low, count) < partial, U(1), 0);
  return select(count == U(0), high, multiply_high(high, count) + carry);
}

}  // namespace rushlight::math
