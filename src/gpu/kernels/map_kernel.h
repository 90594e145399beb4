#pragma once

#include <array>
#include <cstdint>

#include "core/plans/map.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {

/// Applies a function at up to `kIndexLimit` positions, at offsets below that.
///
/// A thread takes a few runs along the innermost dimension, and loads them all before it computes.
/// If an input is transposed, a group takes a square tile of the first two dimensions instead.
struct MapKernel {
  static constexpr std::size_t kMaxOperands = 1 + kMaxMapInputs;

  enum class Access : std::uint8_t {
    /// Each run is contiguous and aligned, as a run of one element always is.
    Run,
    /// One element stands for the whole run.
    Repeated,
    /// Read along the second dimension, and turned in shared memory.
    Transposed,
    Constant,
    Position,
  };

  struct Operand {
    Encoding encoding;
    Access access = Access::Run;
  };

  MapFunction function = kCopyFunction;
  std::uint16_t threads = 0;
  ScalarType compute = kBool;
  std::uint8_t rank = 1;
  std::uint8_t run_length = 1;
  std::uint8_t runs_per_thread = 1;
  bool tiled = false;
  std::uint8_t operand_count = 0;
  std::array<Operand, kMaxOperands> operands = {};

  struct OperandArguments {
    /// The address of the first element, or the first `Position`.
    Argument<std::uint64_t> origin;
    /// In elements.
    Strides<std::uint32_t> strides;
    std::array<Argument<std::uint32_t>, 4> constant;
  };

  struct Arguments {
    /// Counted in runs along the first dimension, or in tiles along the first two.
    Extents extents;
    Argument<std::uint32_t> run_count;
    /// The first two sizes in elements.
    Argument<std::uint32_t> columns;
    Argument<std::uint32_t> rows;
    std::array<OperandArguments, kMaxOperands> operands;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

}  // namespace rushlight::gpu
