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

/// How many rows a loop should cross side by side while it fetches as many more. Memory delivers
/// several streams faster than one, but rows a multiple of a page apart share a few ways of the
/// cache.
[[gnu::always_inline]] inline std::int64_t rows_abreast(LaneRows rows) {
  constexpr std::ptrdiff_t kPage = 4096;
  constexpr std::ptrdiff_t kNear = 32;
  const auto meet = [&](int apart) { return (apart * rows.pitch + kNear) % kPage <= 2 * kNear; };
  if (meet(1)) return 2;
  return meet(2) ? 4 : 8;
}

}  // namespace rushlight::cpu
