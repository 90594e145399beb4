#pragma once

// Counter-based random numbers: each value is a function of the seed and its position alone.

#include "math/logarithm.h"
#include "math/trigonometric.h"
#include "rushlight/dtype.h"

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

/// The most bits of a uniform number that a floating-point dtype holds without rounding up to 1.
constexpr int uniform_precision(ScalarType dtype) {
  return dtype == kDouble ? 53 : dtype == kFloat ? 24 : dtype == kHalf ? 11 : 8;
}

/// A number in [0, 1) from the top `precision` bits.
template <RealLanes V>
RUSHLIGHT_INLINE V uniform(const Unsigned<V>& bits, int precision) {
  const auto unit = Element<V>{1} / static_cast<Element<V>>(std::int64_t{1} << precision);
  return convert<V>(bit_cast<Signed<V>>(bits >> (Format<V>::kWidth - precision))) * unit;
}

/// Two independent standard normal numbers, by the Box-Muller transform.
template <RealLanes V>
RUSHLIGHT_INLINE std::array<V, 2> normal_pair(const Unsigned<V>& a, const Unsigned<V>& b) {
  using F = Format<V>;
  using U = Unsigned<V>;
  constexpr Element<V> kUnit = 1 / static_cast<Element<V>>(F::kSignMask);
  // In (0, 1]. The low bits are kept, since the tails come from the smallest values.
  const Scaled<V> chance = split_near_one(convert<V>(bit_cast<Signed<V>>((a >> 1) | U(1))) * kUnit);
  const V radius = square_root(
      magnitude(log_of_parts(chance.fraction - 1, chance.exponent, V(kNothing<V>)) * 2));
  const V rest = convert<V>(bit_cast<Signed<V>>(b << 2)) * (kUnit * F::kHalfPi[0] / 2);
  const SinCos<V> turn = sin_cos(Angle<V>{b >> (F::kWidth - 2), {rest, 0}});
  return {radius * turn.cos, radius * turn.sin};
}

}  // namespace rushlight::math
