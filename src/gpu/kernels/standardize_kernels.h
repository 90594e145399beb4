#pragma once

// The kernels of the norms.
//
// A crew of threads walks one part of one channel of one sample. Where channels lie side by side a
// thread takes a run of them, and a slab of threads holds the crews of neighbouring runs, with
// consecutive threads on consecutive runs. Elsewhere a slab is one crew, and runs lie along its
// walk. The sizes of crews and slabs are arguments, so one kernel serves many shapes.

#include "core/plans/standardize.h"
#include "gpu/kernels/reals.h"

namespace rushlight::gpu {

struct SlabArguments {
  Argument<std::uint32_t> count;
  Argument<std::uint32_t> width_bits;
  Argument<std::uint32_t> crew_bits;
};

/// The part of a key that says what is done for each set.
struct SetRule {
  ScalarType dtype;
  ScalarType parameter_dtype;
  ScalarType running_dtype;
  NormStatistics statistics;
  bool is_backward;
  bool has_running;
};

struct SetArguments {
  Argument<std::byte*> mean;
  Argument<std::byte*> rstd;
  Argument<std::byte*> running_mean;
  Argument<std::byte*> running_variance;
  /// The reciprocal of a set's size.
  RealArgument share;
  RealArgument eps;
  RealArgument momentum;
  /// Four numbers for each of [samples, parts, channels]. In a forward pass they are the two sums,
  /// their centre and their count; in a backward pass, the sums without weights and with them.
  Argument<std::byte*> entries;
  /// The two means of each set's backward terms.
  Argument<std::byte*> means;
  Argument<std::uint32_t> channels;
  Divisor group;
};

struct NormKernel {
  enum class Pass : std::uint8_t {
    /// Everything, for sets that a crew can hold. A backward pass also leaves entries, if asked.
    Held,
    /// From elements to entries.
    Entries,
    /// From elements and what is known of their sets to the outputs.
    Outputs,
  };
  enum class Walk : std::uint8_t {
    /// Along one run of memory.
    Line,
    /// Along a run in each slice.
    Slices,
    /// From slice to slice, where channels lie side by side.
    Across,
  };
  /// What changes along the walk.
  enum class Varying : std::uint8_t { Nothing, Parameters, Statistics };

  SetRule rule;
  Pass pass;
  Walk walk;
  Varying varying;
  bool has_weight;
  bool has_bias;
  std::uint8_t run;
  std::uint16_t loads;
  std::uint16_t threads;

  struct Arguments {
    SlabArguments slabs;
    SetArguments sets;
    Argument<const std::byte*> input;
    Argument<const std::byte*> gradient;
    Argument<std::byte*> output;
    Argument<const std::byte*> weight;
    Argument<const std::byte*> bias;
    Divisor strips;
    Divisor parts;
    Divisor length;
    /// The elements of a channel in one sample, and in one part of it.
    Argument<std::uint32_t> positions;
    Argument<std::uint32_t> part_positions;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

/// A crew adds up the entries of a set. A forward pass gets its statistics; a backward pass gets
/// the means of its terms and the gradients of its parameters, whichever have an address.
struct SettleKernel {
  SetRule rule;
  std::uint16_t threads;

  struct Arguments {
    SlabArguments slabs;
    SetArguments sets;
    Divisor groups;
    Argument<std::uint32_t> parts;
    Argument<std::byte*> weight_gradient;
    Argument<std::byte*> bias_gradient;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

}  // namespace rushlight::gpu
