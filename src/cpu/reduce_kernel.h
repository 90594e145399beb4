#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/reduce.h"
#include "cpu/instruction_set.h"

namespace rushlight::cpu {

/// Contiguous rows of elements of the compute dtype. Neither count is zero.
struct Rows {
  const std::byte* data;
  std::int64_t count;
  std::int64_t length;
  /// From one row to the next, in bytes.
  std::ptrdiff_t pitch;
};

/// The loops of one reduction in one compute dtype. Results are contiguous.
struct ReduceKernel {
  /// Up to this many rows, `across` is about as accurate as a balanced tree.
  static constexpr std::int64_t kMostRowsAcross = 64;

  /// Gives one result for each row.
  void (*along)(std::byte* results, const Rows& rows);
  /// Gives one result for each column. The results may take the place of the first row.
  void (*across)(std::byte* results, const Rows& rows);
};

RUSHLIGHT_FOR_EACH_SET(ReduceKernel find_reduce_kernel(Reduction reduction, ScalarType compute));

}  // namespace rushlight::cpu
