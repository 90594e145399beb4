#pragma once

// Turns the nodes of a `FusedPlan` into the steps for a box of one shape.

#include "cpu/fused_steps.h"

namespace rushlight::cpu {

/// A plan's reductions, with states for so many rows.
struct RowReducers {
  RowReducers(const FusedPlan& plan, std::int64_t rows);

  std::vector<RowReducer> all;
  /// For each node that reduces, its place in `all`.
  std::vector<std::size_t> of_node;
  /// A multiple of the cache line.
  std::int64_t states_bytes = 0;
};

/// What a program does of its plan.
enum class Phase : std::uint8_t {
  /// Everything, for a box that has whole rows.
  Whole,
  /// For a box that has parts of rows: their states, and the stores that are not per row.
  Parts,
  /// The stores that are per row, from the states of whole rows.
  Ends,
};

BoxProgram make_box_program(const FusedPlan& plan, const RowReducers& reducers, Phase phase,
                            const DimVector& extents, std::optional<std::size_t> walked);

}  // namespace rushlight::cpu
