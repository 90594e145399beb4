#pragma once

// What the kernels of gathers and scatters share: finding elements, and combining them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/indexed_loops.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/fault_reporter.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/word_variables.h"

namespace rushlight::gpu {

/// A kernel's loops in two sets, which it counts through separately. Each is innermost first.
struct LoopSets {
  /// Those for which `is_first` holds, and the others. Loops of one step are in neither.
  LoopSets(const IndexedLoops& loops, FunctionRef<bool(std::size_t)> is_first);

  DimVector first;
  DimVector second;
  /// The steps of all loops in each.
  std::int64_t first_count = 1;
  std::int64_t second_count = 1;
};

/// The part of a key that decides how elements are found.
struct IndexedLayout {
  IndexedLayout(const IndexedLoops& loops, const LoopSets& sets);

  std::uint8_t first_rank;
  std::uint8_t second_rank;
  std::uint8_t indices;
  ScalarType index_dtype;
  ScalarType table;
  ScalarType values;
  bool is_constant;
};

/// Arguments: an `IndexedLoops` of fewer than `kIndexLimit` steps. Offsets into the table count in
/// a unit of `table_unit` elements where the indices make them, and in elements elsewhere.
struct IndexedArguments {
  struct Index {
    Argument<const std::byte*> data;
    Strides<std::uint64_t> strides;
    Argument<std::uint64_t> size;
    Argument<std::uint64_t> stride;
    Argument<std::uint32_t> dim;
  };

  void bind(const GpuBackend& backend, const IndexedLoops& loops, const LoopSets& sets,
            std::int64_t table_unit = 1);

  Argument<std::byte*> table;
  Argument<std::byte*> values;
  std::array<Argument<std::uint32_t>, 4> constant;
  Argument<std::uint32_t> first_count;
  Argument<std::uint32_t> second_count;
  Extents first_extents;
  Extents second_extents;
  /// Along the first set of loops, and then the second.
  Strides<std::uint64_t> table_strides;
  Strides<std::uint64_t> value_strides;
  std::array<Index, kMaxRank> indices;
  /// All ones if negative indices count from the end, and otherwise zero.
  Argument<std::uint64_t> wraps;
  FaultReporter faults;
};

/// What the indices say at one step.
struct Pick {
  /// An index out of range adds nothing, so this is always inside the table.
  U64 offset;
  Condition is_valid;
  /// The last that is out of range, as it was given, and its number.
  I64 bad_index;
  U32 bad_number;
};

/// Finds elements while a kernel is traced.
class IndexedSpace {
 public:
  IndexedSpace(const IndexedLayout& layout, const IndexedArguments& arguments)
      : layout_(layout), arguments_(arguments) {}

  /// The coordinates of a step, given its number in each set of loops.
  Coordinates place(U32 first, U32 second) const;

  /// Has no branch, so that other loads may follow at once. Hand the result to `report` after them.
  Pick pick(const Coordinates& place) const;
  void report(const Pick& pick) const;

  /// Without what the indices add.
  U64 table_offset(const Coordinates& place) const {
    return arguments_.table_strides.offset(place);
  }
  ElementPointer table() const { return {arguments_.table(), {layout_.table}}; }
  ElementPointer values(const Coordinates& place) const;
  /// `count` neighbours, or as many constants.
  std::vector<Words> load_values(const Coordinates& place, int count) const;

 private:
  const IndexedLayout& layout_;
  const IndexedArguments& arguments_;
};

/// Combines numbers of a compute dtype, which it knows as their words. It may be part of a key.
struct Combiner {
  Combine combine;
  ScalarType compute;

  Words identity() const;
  Words operator()(const Words& earlier, const Words& later) const;

  /// From the bits of an element of the dtype, and back.
  Words widen(ScalarType dtype, const Words& element) const {
    return encode(compute, decode(dtype, element));
  }
  Words narrow(ScalarType dtype, const Words& total) const {
    return encode(dtype, decode(compute, total));
  }
};

/// The largest number that divides the strides of all indices, and of the given loops in the table.
std::int64_t common_table_unit(const IndexedLoops& loops, IntArrayRef also_loops);

/// How many steps of the innermost loop, up to `most`, can be moved by one access.
int vector_length(const IndexedLoops& loops, std::int64_t most);
/// Makes the innermost loop stop only at the first of each `run` neighbours.
void step_by_runs(IndexedLoops& loops, int run);

}  // namespace rushlight::gpu
