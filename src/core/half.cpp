// One value at a time, on the host. Kernels convert whole lanes with math/half.h.

#include "rushlight/half.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace rushlight {
namespace {

constexpr int kFractionBits = 10;
constexpr int kLeastExponent = -14;
constexpr unsigned kSign = 0x8000;
constexpr unsigned kInfinity = 0x7C00;
constexpr unsigned kQuietNan = 0x7E00;
/// Halfway from the largest float16 to the next power of two.
constexpr float kOverflow = 65520;

unsigned encode_magnitude(float magnitude) {
  if (std::isnan(magnitude)) return kQuietNan;
  if (magnitude >= kOverflow) return kInfinity;
  const int exponent = std::max(std::ilogb(magnitude), kLeastExponent);
  const float significand = std::nearbyint(std::ldexp(magnitude, kFractionBits - exponent));
  // The significand's leading bit carries into the exponent's field, as does rounding up.
  return ((exponent - kLeastExponent) << kFractionBits) + static_cast<unsigned>(significand);
}

float decode_magnitude(unsigned bits) {
  if (bits > kInfinity) return std::numeric_limits<float>::quiet_NaN();
  if (bits == kInfinity) return std::numeric_limits<float>::infinity();
  const int steps = std::max(static_cast<int>(bits >> kFractionBits) - 1, 0);
  const auto significand = static_cast<float>(bits - (steps << kFractionBits));
  return std::ldexp(significand, steps + kLeastExponent - kFractionBits);
}

}  // namespace

Half::Half(float value)
    : bits((std::signbit(value) ? kSign : 0) | encode_magnitude(std::abs(value))) {}

Half::operator float() const {
  return std::copysign(decode_magnitude(bits & ~kSign), (bits & kSign) != 0 ? -1.0F : 1.0F);
}

BFloat16::BFloat16(float value) {
  const auto wide = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t kept = wide >> 16;
  constexpr std::uint32_t kQuietBit = 0x40;
  bits = std::isnan(value) ? kept | kQuietBit : (wide + 0x7FFF + (kept & 1)) >> 16;
}

BFloat16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

}  // namespace rushlight
