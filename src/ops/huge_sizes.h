#pragma once

// A dimension of an empty, expanded or `meta` tensor takes no memory, so it may have any size.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "core/fail.h"
#include "core/out_of_memory.h"

namespace rushlight::ops {

/// Throws if the sum overflows.
inline std::int64_t add_sizes(std::int64_t size, std::int64_t more) {
  if (__builtin_add_overflow(size, more, &size)) {
    fail<ShapeError>("the result's size overflows; expected fewer than 2^63 elements");
  }
  return size;
}

/// Throws an `OutOfMemoryError` unless the host has room for a list of `count` entries.
inline void check_room_for_list(std::int64_t count, std::size_t entry_bytes, const char* purpose) {
  constexpr std::int64_t kShort = 1 << 16;
  if (count <= kShort) return;
  const std::size_t most = std::numeric_limits<std::size_t>::max() / entry_bytes;
  check_room(std::min(static_cast<std::size_t>(count), most) * entry_bytes, purpose);
}

}  // namespace rushlight::ops
