#pragma once

// Work on sparse matrices. All tensors are contiguous and have no lazy flag. Numbers are float32,
// float64, complex or int64.
//
// Nothing is known of the indices unless the plan says so. A kernel reads and writes nothing out of
// bounds whatever they are, and calls `complain_of_sparse_index` if one is out of range.

#include "core/fault.h"
#include "rushlight/tensor.h"

namespace rushlight {

[[noreturn]] void complain_of_sparse_index(Fault fault);

/// A matrix in compressed rows, or in compressed columns.
struct CompressedMatrix {
  /// Vectors of one dtype, int32 or int64. `starts` has one element more than there are lines.
  Tensor starts;
  Tensor indices;
  Tensor values;
  /// Whether the indices are known to be in range, and to rise within each line.
  bool is_canonical = false;
};

/// `out = rows @ dense`, for two matrices `out` and `dense` that are not empty.
struct SparseProduct {
  Tensor out;
  /// It has at least one entry.
  CompressedMatrix rows;
  Tensor dense;
};

/// `out[i]` is the sum of `a[a_rows[i]] * b[b_rows[i]]`. No tensor is empty.
struct SampledProduct {
  Tensor out;
  Tensor a;
  Tensor b;
  /// Vectors of int64.
  Tensor a_rows;
  Tensor b_rows;
};

/// A square system on the CPU, in float64 or complex128.
struct SparseSystem {
  /// Its indices are int64. It is finite and has an entry, if need be zero, all along its diagonal.
  CompressedMatrix columns;
  /// Each row is a right side, and becomes its solution.
  Tensor sides;
};

namespace host {

/// Returns false if the matrix is singular.
bool solve_sparse(const SparseSystem& system);

}  // namespace host
}  // namespace rushlight
