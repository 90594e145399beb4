#pragma once

// From a thread's number to its place in a tensor.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gpu/builder.h"

namespace rushlight::gpu {

/// Every device takes groups of this size.
inline constexpr int kGroupSize = 128;

/// For groups whose threads work together.
inline int wide_group_size(const Limits& limits) {
  return limits.max_group_size >= 2 * kGroupSize ? 2 * kGroupSize : kGroupSize;
}

/// Up to `kIndexLimit` positions have no more dimensions than this that are longer than 1.
inline constexpr std::size_t kMaxKernelRank = 32;

/// High ranks are rare, so they share kernels, padded with dimensions of size 1.
inline std::uint8_t kernel_rank(std::size_t rank) {
  return static_cast<std::uint8_t>(rank == 3 ? rank : std::bit_ceil(rank));
}

using Coordinates = std::vector<U32>;

/// Arguments: the sizes of an index space, innermost first. The outermost need not be set.
struct Extents {
  std::array<Divisor, kMaxKernelRank> sizes;

  Coordinates coordinates(U32 index, int rank) const {
    Coordinates result;
    for (int dim = 0; dim < rank - 1; ++dim) {
      const auto [quotient, remainder] = sizes[dim].divide(index);
      result.push_back(remainder);
      index = quotient;
    }
    result.push_back(index);
    return result;
  }
};

/// Arguments: a step along each dimension. `T` is wide enough for any offset.
template <class T>
struct Strides {
  std::array<Argument<T>, kMaxKernelRank> steps;

  Value<T> offset(std::span<const U32> coordinates) const {
    Value<T> sum = 0;
    for (std::size_t dim = 0; dim < coordinates.size(); ++dim) {
      sum = sum + cast<T>(coordinates[dim]) * steps[dim]();
    }
    return sum;
  }
};

/// Where to cut a dimension in two. Both parts of a long one keep the alignment of its start.
inline std::int64_t first_half(std::int64_t size) {
  const std::int64_t half = size / 2;
  return half < kVectorBytes ? half : half - half % kVectorBytes;
}

}  // namespace rushlight::gpu
