#pragma once

// The innermost loops of gathers and scatters. Memory bounds them, so one build serves all
// instruction sets.

#include <cstddef>
#include <cstdint>

#include "core/plans/indexed.h"

namespace rushlight::cpu {

/// A loop over entries, each of which is an index and a run of elements.
struct IndexedLine {
  /// A loop's length, and its steps in bytes.
  struct Axis {
    std::int64_t count = 1;
    std::int64_t table_step = 0;
    std::int64_t value_step = 0;
  };

  std::byte* table = nullptr;
  std::byte* values = nullptr;
  Axis entries;
  Axis run;

  const std::int64_t* index = nullptr;
  std::int64_t index_step = 1;
  /// What is added to a negative index.
  std::int64_t wrap = 0;
  /// An index is below `size`, and moves through the table by `stride` bytes.
  std::int64_t size = 0;
  std::int64_t stride = 0;
  /// Entries whose index lies outside this range are left to other threads.
  std::int64_t owned_begin = 0;
  std::int64_t owned_end = 0;
};

/// Stops at an index that is out of range. Returns the number of entries before it, or of all.
using LineLoop = std::int64_t (*)(const IndexedLine& line);

/// Touches no element.
std::int64_t check_line(const IndexedLine& line);
LineLoop find_gather_loop(ScalarType dtype);
/// The table has no half type unless it is for `Replace`. The dtypes are equal, but that a `Sum`
/// may take values of single precision into a table of double precision.
LineLoop find_scatter_loop(Combine combine, ScalarType table, ScalarType values);

}  // namespace rushlight::cpu
