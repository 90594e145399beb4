#pragma once

#include <cstdint>

#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

/// A `SparseProduct` as plain addresses.
struct SparseOperands {
  void* out;
  const void* starts;
  const void* indices;
  const void* values;
  const void* dense;
  bool has_wide_indices;
  std::uint64_t entries;
  /// The shape of the dense matrix.
  std::uint64_t inner;
  std::int64_t columns;
};

/// A row is summed in blocks of this many entries, which keeps the error of a long one small.
inline constexpr std::uint64_t kSparseBlock = 256;

/// Computes some rows of the product. Returns false if it meets an index that is out of range.
using SparseKernel = bool (*)(const SparseOperands& operands, std::int64_t first_row,
                              std::int64_t end_row);

/// For real or complex numbers, and at least two columns.
RUSHLIGHT_FOR_EACH_SET(SparseKernel find_sparse_kernel(ScalarType dtype, std::int64_t columns));

}  // namespace rushlight::cpu
