#pragma once

#include <cstdint>

namespace rushlight {

/// The quotient, rounded towards plus infinity. The divisor is positive; the dividend need not be.
constexpr std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return dividend / divisor + (dividend % divisor > 0 ? 1 : 0);
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t unit) {
  return divide_up(count, unit) * unit;
}

}  // namespace rushlight
