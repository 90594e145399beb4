#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "gpu/kernels/indexing.h"
#include "gpu/kernels/reducer.h"

namespace rushlight::gpu {

/// One pass of a reduction, over up to `kIndexLimit` kept and as many reduced positions. Passes
/// hand each other the reducer's states.
///
/// A crew of threads reduces one part of the elements behind one output: each thread a few of them
/// at every step, and then the crew in a tree. Groups along x have different outputs, and along y
/// different parts. A crew's size and the spacing of its members are arguments, so that one kernel
/// can put neighbouring threads on neighbouring elements whichever dimension is densest.
struct ReduceKernel {
  /// The input and the subtrahend.
  static constexpr std::size_t kMostSources = 2;

  struct Source {
    Encoding encoding;
    /// Otherwise a run is read element by element, which changes no result.
    bool loads_runs = false;
  };
  struct Result {
    bool wanted = false;
    ScalarType dtype = kBool;
  };

  Reduction reduction = Reduction::Sum;
  ScalarType compute = kFloat;
  std::uint16_t threads = 0;
  std::array<Source, kMostSources> sources;
  std::array<Result, ReducePlan::kMostResults> results;
  std::uint8_t source_count = 1;
  /// Through the first source, and the first output.
  bool reads_states = false;
  bool writes_states = false;
  /// See `ReducePlan::mends`. It needs a `kept_run` of 1.
  bool mends = false;
  std::uint8_t kept_rank = 1;
  std::uint8_t reduced_rank = 1;
  /// Each load takes a run along the first kept or the first reduced dimension. One of these is 1.
  std::uint8_t kept_run = 1;
  std::uint8_t reduced_run = 1;
  std::uint8_t loads_per_step = 1;
  /// Whether a step gives each output whole batches for the reducer's shortcut.
  bool takes_shortcut = false;

  /// The kept or the reduced dimensions, the first of them counted in runs.
  struct Space {
    Argument<std::uint32_t> runs;
    /// The first size in elements.
    Argument<std::uint32_t> length;
    Extents extents;
    std::array<Strides<std::uint64_t>, kMostSources> strides;
  };

  struct Arguments {
    std::array<Argument<const std::byte*>, kMostSources> sources;
    std::array<Argument<std::byte*>, ReducePlan::kMostResults> outputs;
    Space kept;
    Space reduced;
    Strides<std::uint64_t> output_strides;
    /// Between the states of one output's parts.
    Argument<std::uint64_t> part_stride;
    Argument<std::uint64_t> first_position;
    /// The plan's, as the bits of a real number of the compute dtype.
    std::array<Argument<std::uint32_t>, 2> parameter;
    Argument<std::uint32_t> runs_per_part;
    /// The bits of a thread's index that number it within its crew: how many, and the lowest.
    Argument<std::uint32_t> member_bits;
    Argument<std::uint32_t> member_shift;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

}  // namespace rushlight::gpu
