#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/kernels/indexing.h"
#include "gpu/kernels/reducer.h"

namespace rushlight::gpu {

/// One pass of a reduction, over up to `kIndexLimit` kept and as many reduced positions.
///
/// A crew of threads reduces one part of the elements behind one output: each thread a few of them
/// at every step, and then the crew in a tree. Groups along x have different outputs, and along y
/// different parts. A crew's size and the spacing of its members are arguments, so that one kernel
/// can put neighbouring threads on neighbouring elements whichever dimension is densest.
struct ReduceKernel {
  Reducer reducer;
  std::uint16_t threads = 0;
  Encoding input;
  ScalarType output = kBool;
  std::uint8_t kept_rank = 1;
  std::uint8_t reduced_rank = 1;
  /// Each load takes a run along the first kept or the first reduced dimension. One of these is 1.
  std::uint8_t kept_run = 1;
  std::uint8_t reduced_run = 1;
  std::uint8_t loads_per_step = 1;
  /// Otherwise a run is read element by element, which changes no result.
  bool aligned = true;

  /// The kept or the reduced dimensions, the first of them counted in runs.
  struct Space {
    Argument<std::uint32_t> runs;
    /// The first size in elements.
    Argument<std::uint32_t> length;
    Extents extents;
    Strides<std::uint64_t> input_strides;
  };

  struct Arguments {
    Argument<const std::byte*> input;
    Argument<std::byte*> output;
    Space kept;
    Space reduced;
    Strides<std::uint64_t> output_strides;
    /// Between the results of one output's parts.
    Argument<std::uint64_t> part_stride;
    Argument<std::uint32_t> runs_per_part;
    /// The bits of a thread's index that number it within its crew: how many, and the lowest.
    Argument<std::uint32_t> member_bits;
    Argument<std::uint32_t> member_shift;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

}  // namespace rushlight::gpu
