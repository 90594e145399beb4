#pragma once

// For the host's division of work. Every count is at least 1.

#include <bit>
#include <cstdint>

namespace rushlight::gpu {

inline int floor_log2(std::int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) - 1;
}

inline int ceil_log2(std::int64_t count) { return count == 1 ? 0 : floor_log2(count - 1) + 1; }

/// The least that is not below `count`.
inline std::int64_t power_of_two_above(std::int64_t count) {
  return std::int64_t{1} << ceil_log2(count);
}

inline std::uint32_t exponent_of(std::int64_t power_of_two) { return floor_log2(power_of_two); }

}  // namespace rushlight::gpu
