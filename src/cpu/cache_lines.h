#pragma once

// Memory in whole lines of the cache.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/divisions.h"

namespace rushlight::cpu {

inline constexpr std::int64_t kCacheLine = 64;

struct alignas(kCacheLine) CacheLine {
  std::byte bytes[kCacheLine];
};

/// Memory that grows as needed, and then loses what it held. Each thread keeps its own: blocks of
/// the allocator would come through one lock, and from the cache of another core.
class Scratch {
 public:
  std::byte* at_least(std::int64_t bytes) {
    const std::int64_t count = divide_up(bytes, kCacheLine);
    if (std::ssize(lines_) < count) lines_ = std::vector<CacheLine>(count);
    return reinterpret_cast<std::byte*>(lines_.data());
  }

 private:
  std::vector<CacheLine> lines_;
};

}  // namespace rushlight::cpu
