#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/plans/resample.h"
#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {

/// A thread, or a team of them, makes one position of the output in a few channels. They share its
/// taps, and have their loads under way together.
struct ResampleKernel {
  /// Which parts a `TapTable` has.
  struct TableForm {
    bool has_sources = false;
    bool has_weights = false;
    bool has_divisors = false;
  };

  /// A team has 2 to this power threads.
  std::uint8_t team_bits = 0;
  TapOperation operation = TapOperation::Sum;
  /// They have one `resampling_dtype`.
  ScalarType input = kFloat;
  ScalarType output = kFloat;
  std::uint8_t rank = 1;
  /// A thread's channels are then one aligned run.
  bool channels_last = false;
  std::uint8_t channels = 1;
  /// The taps along each axis that the code is unrolled for. They are zero if it loops.
  std::array<std::uint8_t, kMaxResampledAxes> unrolled = {};
  /// All axes here are counted from the innermost.
  std::array<TableForm, kMaxResampledAxes> forms = {};
  bool is_unrolled = false;

  struct Axis {
    Argument<const std::uint32_t*> spans;
    Argument<const std::uint32_t*> sources;
    /// Its weights or its divisors, in the compute dtype.
    Argument<const std::byte*> factors;
    Argument<std::uint32_t> step;
    /// What an index into a plane gains for each position.
    Argument<std::uint32_t> index_step;
  };

  /// Offsets within a member of the batch have 32 bits.
  struct Side {
    Argument<std::byte*> data;
    Argument<std::uint64_t> batch_stride;
    Argument<std::uint32_t> channel_stride;
    std::array<Argument<std::uint32_t>, kMaxResampledAxes> strides;
  };

  struct Arguments {
    Side output;
    Side input;
    Argument<std::byte*> indices;
    std::array<Axis, kMaxResampledAxes> axes;
    /// The axes and the groups of channels, in the order of the output's memory.
    std::array<Divisor, kMaxResampledAxes + 1> sizes;
    Argument<std::uint32_t> last_channel;
    Argument<std::uint32_t> items;
  };

  int team() const { return 1 << team_bits; }
  int group_size() const { return std::max(team(), kGroupSize); }
  void trace(const Arguments& arguments) const;
};

}  // namespace rushlight::gpu
