#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/reduce.h"
#include "cpu/instruction_set.h"

namespace rushlight::cpu {

/// Contiguous rows of terms. Neither count is zero.
struct Rows {
  const std::byte* data;
  std::int64_t count;
  std::int64_t length;
  /// From one row to the next, in elements.
  std::int64_t pitch;
  /// A kernel may load, but never uses, what lies between the rows and up to here.
  const std::byte* end;
  /// The position of the first term along the reduced dimension.
  std::int64_t position;
  /// The plan's.
  double parameter;
};

/// The loops of one reducer for terms of one dtype. States lie in a form of the kernel's own. They
/// and the results are contiguous, aligned, and have room for a whole number of blocks.
struct ReduceKernel {
  /// A multiple of the lanes of every vector.
  static constexpr std::int64_t kBlock = 16;
  /// `across` reads up to this many rows in one sweep, and more than that column by column.
  static constexpr std::int64_t kMostRowsSwept = 64;

  /// Whether many such rows are better transposed, since joining a row's lanes would cost more.
  static constexpr bool is_short_row(std::int64_t terms, ScalarType compute) {
    return terms <= 4 || terms * element_size(compute) <= 48;
  }

  /// Gives a state for each row.
  void (*along)(std::byte* states, const Rows& rows);
  /// Gives a state for each column.
  void (*across)(std::byte* states, const Rows& rows);
  void (*combine)(std::byte* states, const std::byte* others, std::int64_t count, double parameter);
  /// Writes each result for which there is a place.
  void (*finish)(std::byte* const* results, const std::byte* states, std::int64_t count,
                 double parameter);

  ScalarType term_dtype;
  ScalarType result_dtypes[ReducePlan::kMostResults];
  std::int64_t state_bytes;
};

/// The kernel's terms have the dtype `stored` if there is a kernel for that, or else `compute`.
RUSHLIGHT_FOR_EACH_SET(const ReduceKernel& find_reduce_kernel(Reduction reduction,
                                                              ScalarType compute,
                                                              ScalarType stored));

}  // namespace rushlight::cpu
