#pragma once

// The key and the arguments of a fused kernel, neither of which has a fixed size.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/plans/fused.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {

/// What a `FusedPlan` computes, without its sizes and numbers.
struct FusedGraph {
  using NodeId = FusedPlan::NodeId;
  using Kind = FusedPlan::Kind;

  struct Node {
    /// The number of its operand, constant or reduction.
    std::uint32_t source = 0;
    MapFunction function = kCopyFunction;
    std::array<NodeId, kMaxMapInputs> inputs = {};
    /// How many reductions, taken in order, must be finished before it is known.
    std::uint16_t stage = 0;
    std::uint8_t input_count = 0;
    Kind kind = Kind::Load;
    ScalarType dtype = kFloat;
    ScalarType compute = kFloat;
    bool is_per_row = false;
    std::uint8_t result = 0;
  };

  struct Reduce {
    NodeId input;
    /// The number of a constant.
    std::uint16_t parameter;
    Reduction reduction;
    ScalarType compute;
  };

  struct Store {
    std::uint32_t operand;
    NodeId node;
    bool is_per_row;
    bool unused = false;
  };

  std::vector<Node> nodes;
  std::vector<Reduce> reductions;
  std::vector<Store> stores;
};

/// How threads share the points. A thread has `slots` runs at a time, and loads them all before it
/// computes.
struct FusedLayout {
  enum class Form : std::uint8_t {
    /// Maps alone, with the points in order.
    Runs,
    /// Maps alone, with a `MapTile` for each group.
    Tiles,
    /// A team has a whole row in its slots, so results of reductions can go back to the points.
    HeldRows,
    /// A team steps through a row, or through one part of it for each group along y.
    StreamedRows,
  };

  std::uint16_t threads = kGroupSize;
  /// The threads that share a row, and the spacing between them. Both are powers of two.
  std::uint16_t team = 1;
  std::uint16_t spacing = 1;
  std::uint16_t slots = 1;
  /// Those of a held row that cannot lie beyond its end.
  std::uint16_t full_slots = 0;
  Form form = Form::Runs;
  std::uint8_t run = 1;
  /// Coordinates have the kept dimensions first. Maps alone keep all.
  std::uint8_t kept_rank = 1;
  std::uint8_t reduced_rank = 0;
  /// Whether runs lie along the first kept dimension, or else along the first reduced one.
  bool runs_along_kept = true;
  /// Whether runs ignore the ends of that dimension, so that only the last of all is cut short.
  bool is_ragged = false;
  /// A row in several parts takes two launches. The second has the parts for its points.
  bool writes_states = false;
  bool reads_states = false;

  int run_dimension() const { return runs_along_kept ? 0 : kept_rank; }
  int kept_run() const { return runs_along_kept ? run : 1; }
  int reduced_run() const { return runs_along_kept ? 1 : run; }
};

/// How an operand's elements are reached. It changes no result.
struct FusedOperand {
  enum class Access : std::uint8_t {
    /// Each run is contiguous and aligned.
    Run,
    /// The same, and its offset is the number of the point.
    Dense,
    /// One element stands for the whole run.
    Repeated,
    /// Element by element.
    Scattered,
    /// Staged in a `MapTile`.
    Transposed,
  };

  /// A bit for each dimension along which it has a stride.
  std::uint32_t strided = 0;
  Encoding encoding;
  Access access = Access::Scattered;
};

/// One block of memory: the sizes, then the operands, then the constants.
class FusedArguments {
 public:
  /// The kept or the reduced dimensions.
  struct Space {
    /// Counted in runs or tiles, unless runs are ragged.
    Extents extents;
    Argument<std::uint32_t> units;
    Argument<std::uint32_t> points;
  };
  struct Sizes {
    Space kept;
    Space reduced;
    /// The first two sizes, for tiles.
    Argument<std::uint32_t> columns;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> runs_per_part;
    Argument<std::uint32_t> parts;
    /// An array of [rows, parts, the words of all reductions' states].
    Argument<std::uint32_t*> states;
  };
  struct Operand {
    /// The address of the first element, or the first `Position`.
    Argument<std::uint64_t> origin;
    Strides<std::uint32_t> strides;
  };
  using Constant = std::array<std::uint32_t, 4>;

  FusedArguments(std::size_t operands, std::span<const Constant> constants);

  Sizes& sizes() { return *reinterpret_cast<Sizes*>(block_.data()); }
  const Sizes& sizes() const { return *reinterpret_cast<const Sizes*>(block_.data()); }
  Operand& operand(std::size_t index) { return reinterpret_cast<Operand*>(&sizes() + 1)[index]; }
  const Operand& operand(std::size_t index) const {
    return reinterpret_cast<const Operand*>(&sizes() + 1)[index];
  }
  /// For the kernel: the first `count` words of a constant.
  Words constant(std::size_t index, int count) const;

  std::span<const std::byte> bytes() const { return block_; }

 private:
  std::size_t first_constant_;
  std::vector<std::byte> block_;
};

/// One kernel, for up to `kIndexLimit` points at offsets below that.
struct FusedProgram {
  const FusedGraph& graph;
  FusedLayout layout;
  std::vector<FusedOperand> operands;

  std::string key() const;
  void trace(const FusedArguments& arguments) const;
};

// The two halves of `FusedProgram::trace`.
void trace_fused_maps(const FusedProgram& program, const FusedArguments& arguments);
void trace_fused_rows(const FusedProgram& program, const FusedArguments& arguments);

}  // namespace rushlight::gpu
