#pragma once

#include <cstdint>

#include "core/fail.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Only an expanded tensor has more elements than this, and visiting them would take days. Kernels
/// may therefore multiply a count by small factors, such as the size of an element.
inline constexpr std::int64_t kMostVisited = std::int64_t{1} << 50;

/// For work whose results do not grow with it, so that no lack of memory would stop it.
inline void check_workload(std::int64_t elements) {
  if (elements > kMostVisited) [[unlikely]] {
    fail<ShapeError>("there are {} elements to visit; expected at most 2^50", elements);
  }
}

inline void check_workload(const Tensor& visited) {
  if (!visited.is_meta()) check_workload(visited.numel());
}

}  // namespace rushlight
