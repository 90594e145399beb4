#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/rows.h"
#include "cpu/instruction_set.h"
#include "cpu/lane_rows.h"

namespace rushlight::cpu {

/// Rows of the operands, in the compute dtype.
struct RowBlock {
  std::int64_t length;
  std::int64_t rows;
  LaneRows input;
  LaneRows gradient;
  LaneRows output;
};

/// The loops of one row function in one compute dtype.
struct RowKernel {
  /// A summary is a peak and three sums, each in a row of its own.
  static constexpr std::int64_t kWords = 4;
  /// `summarize` adds rows in chains of this many, so only cuts between those change no sum.
  static constexpr std::int64_t kChainAcross = 8;

  /// Does everything for lines that are the rows. They have at least `kLaneUnit` elements, beyond
  /// which nothing is touched.
  void (*along)(const RowBlock& block);

  // For the rest, each lane is a different line.

  void (*reset)(LaneRows summaries, std::int64_t lanes);
  /// Adds the block's elements.
  void (*summarize)(LaneRows summaries, const RowBlock& block);
  /// Adds those of other summaries.
  void (*merge)(LaneRows summaries, LaneRows others, std::int64_t lanes);
  /// Makes the summaries of whole lines ready for `apply`.
  void (*settle)(LaneRows summaries, std::int64_t lanes);
  void (*apply)(LaneRows summaries, const RowBlock& block);
};

RUSHLIGHT_FOR_EACH_SET(RowKernel find_row_kernel(RowFunction function, ScalarType compute));

}  // namespace rushlight::cpu
