#pragma once

// Conversions between float and the 16-bit types, whose bits lie in the lower half of an unsigned
// lane with zeros above. They round to nearest, ties to even, and use no subnormal float.

#include "rushlight/lanes.h"

namespace rushlight::math {
namespace half_format {

inline constexpr std::uint32_t kFloatInfinity = 0x7F800000;
inline constexpr std::uint32_t kInfinity = 0x7C00;
inline constexpr std::uint32_t kQuietNan = 0x7E00;
inline constexpr std::uint32_t kSmallestNormal = 0x0400;
inline constexpr std::uint32_t kSign = 0x8000;
/// How many more fraction bits a float has, and how much larger its exponent's bias is.
inline constexpr int kExtraBits = 13;
inline constexpr std::uint32_t kExtraBias = (127U - 15U) << 23;

/// `bits / 2^count`, to nearest with ties to even.
template <IntegerLanes U>
RUSHLIGHT_INLINE U shift_rounding(const U& bits, int count) {
  return (bits + U((1U << (count - 1)) - 1) + ((bits >> count) & U(1U))) >> count;
}

}  // namespace half_format

template <RealLanes V>
RUSHLIGHT_INLINE V from_float16(const Unsigned<V>& bits) {
  using namespace half_format;
  using U = Unsigned<V>;
  const U size = bits & U(kSign - 1);
  const U bias = select(size < U(kInfinity), U(kExtraBias), U(2 * kExtraBias));
  const V subnormal = convert<V>(bit_cast<Signed<V>>(size)) * V(0x1p-24F);
  const U wide =
      select(size < U(kSmallestNormal), bit_cast<U>(subnormal), (size << kExtraBits) + bias);
  return bit_cast<V>(wide | ((bits & U(kSign)) << 16));
}

template <RealLanes V>
RUSHLIGHT_INLINE Unsigned<V> to_float16(const V& x) {
  using namespace half_format;
  using U = Unsigned<V>;
  const V size = magnitude(x);
  const U normal =
      smaller(shift_rounding(bit_cast<U>(size) - U(kExtraBias), kExtraBits), U(kInfinity));
  // The last place of 0.5 is worth the smallest float16, so the addition does the rounding.
  const U subnormal = bit_cast<U>(size + V(0.5F)) - bit_cast<U>(V(0.5F));
  const U number = select(size < V(0x1p-14F), subnormal, normal);
  const U narrow = select(bit_cast<U>(size) > U(kFloatInfinity), U(kQuietNan), number);
  return narrow | ((bit_cast<U>(x) >> 16) & U(kSign));
}

template <RealLanes V>
RUSHLIGHT_INLINE V from_bfloat16(const Unsigned<V>& bits) {
  return bit_cast<V>(bits << 16);
}

template <RealLanes V>
RUSHLIGHT_INLINE Unsigned<V> to_bfloat16(const V& x) {
  using U = Unsigned<V>;
  const U bits = bit_cast<U>(x);
  const Mask<V> is_nan = (bits & U(0x7FFFFFFFU)) > U(half_format::kFloatInfinity);
  return select(is_nan, U(0x7FC0U), half_format::shift_rounding(bits, 16));
}

}  // namespace rushlight::math
