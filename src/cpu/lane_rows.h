#pragma once

#include <cstddef>
#include <cstdint>

namespace rushlight::cpu {

/// A whole number of vectors in every instruction set.
inline constexpr std::int64_t kLaneUnit = 16;

constexpr std::int64_t pad_lanes(std::int64_t lanes) {
  return (lanes + kLaneUnit - 1) / kLaneUnit * kLaneUnit;
}

/// Contiguous rows, of which a kernel may touch a multiple of `kLaneUnit` elements.
struct LaneRows {
  std::byte* data = nullptr;
  /// From one row to the next, in bytes.
  std::ptrdiff_t pitch = 0;
};

}  // namespace rushlight::cpu
