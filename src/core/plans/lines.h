#pragma once

#include <cstdint>

namespace rushlight {

/// A contiguous tensor seen along one dimension, as an array of [outer, length, inner]. A line is
/// the `length` elements, `inner` apart, that differ only in that dimension. No count is zero.
struct Lines {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
};

}  // namespace rushlight
