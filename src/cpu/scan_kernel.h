#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/scan.h"
#include "cpu/instruction_set.h"
#include "cpu/lane_rows.h"

namespace rushlight::cpu {

/// Consecutive steps of as many lines as there are lanes.
struct ScanBlock {
  std::int64_t lanes;
  std::int64_t rows;
  bool reverse;
  LaneRows input;
  LaneRows factors;
  /// Null if only the states are wanted.
  LaneRows output;
  LaneRows integers;
  /// A lane's first row is at `positions[lane] + first_step` in its line.
  const std::int64_t* positions;
  std::int64_t first_step;
};

/// Contiguous lines, one for each lane.
struct ScanLines {
  std::int64_t lanes;
  std::int64_t length;
  /// From one line to the next, in elements.
  std::int64_t pitch;
  bool reverse;
  const std::byte* input;
  /// These three are as in `ScanBlock`.
  std::byte* output;
  std::byte* integers;
  const std::int64_t* positions;
};

/// The loops of one scan in one dtype. A state is `words` of 8 bytes, each in a row of its own.
struct ScanKernel {
  static constexpr std::int64_t kWordBytes = 8;
  static constexpr std::int64_t kMostWords = 6;

  /// Of the inputs and the output.
  ScalarType dtype;
  std::int64_t words;
  /// Sets the states to those of no elements.
  void (*reset)(LaneRows states, std::int64_t lanes);
  void (*advance)(LaneRows states, const ScanBlock& block);
  /// The same, transposing in registers. Null for a scan whose arithmetic takes longer than a
  /// stage.
  void (*advance_along)(LaneRows states, const ScanLines& lines);
  /// Given the states of a line's parts, `step` bytes apart, gives each that of all before it.
  void (*carry)(LaneRows states, std::int64_t lanes, std::int64_t parts, std::ptrdiff_t step);
};

RUSHLIGHT_FOR_EACH_SET(ScanKernel find_scan_kernel(Scan scan, ScalarType compute));

}  // namespace rushlight::cpu
