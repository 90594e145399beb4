#pragma once

// Reduces a gather or a scatter to addresses and the fewest loops.

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/plans/elements.h"
#include "core/plans/indexed.h"

namespace rushlight {

/// Nested loops in the order of the selection's shape. Each step pairs an element of `values` with
/// one of `table`, whose offset comes from the loops' strides and from the indices.
struct IndexedLoops {
  /// The operands, as `stride` numbers them.
  static constexpr std::size_t kTable = 0;
  static constexpr std::size_t kValues = 1;
  static constexpr std::size_t kFirstIndex = 2;

  struct Index {
    const std::byte* data;
    /// Of the table's dimension that it picks along.
    std::int64_t size;
    std::int64_t stride;
    std::int64_t dim;
  };

  explicit IndexedLoops(const GatherPlan& plan);
  explicit IndexedLoops(const ScatterPlan& plan);

  std::size_t rank() const { return sizes.size(); }
  std::size_t operand_count() const { return kFirstIndex + indices.size(); }
  std::int64_t numel() const;
  /// In elements.
  std::int64_t& stride(std::size_t operand, std::size_t loop) {
    return strides[loop * operand_count() + operand];
  }
  std::int64_t stride(std::size_t operand, std::size_t loop) const {
    return strides[loop * operand_count() + operand];
  }

  /// Whether two steps of the loop may meet in one element of the table.
  bool collides(std::size_t loop) const { return stride(kTable, loop) == 0 && sizes[loop] > 1; }
  /// Whether the loop runs through a slice of the table, with all indices standing still.
  bool is_run(std::size_t loop) const;
  /// One more than the largest offset that the indices can add.
  std::int64_t index_reach() const;
  /// The same, with one loop cut down to some of its steps.
  IndexedLoops part(std::size_t loop, std::int64_t begin, std::int64_t end) const;

  Elements table;
  Elements values;
  /// Whether all values are `constant`. They then have no address, and their strides are zero.
  bool is_constant;
  /// One element, repeated to fill the array.
  std::array<std::byte, 16> constant = {};
  SmallVector<Index, 2> indices;
  ScalarType index_dtype;
  IndexRules rules;
  /// Innermost first. There is at least one loop.
  DimVector sizes;
  SmallVector<std::int64_t, 4 * kInlineRank> strides;

 private:
  IndexedLoops(const Tensor& whole, const Selection& selection, const Tensor* moved);
  void merge_last_loop();
};

}  // namespace rushlight
