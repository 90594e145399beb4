#pragma once

// Linear algebra with a whole matrix in each SIMD lane.

#include <cstddef>
#include <cstdint>

#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

/// A tensor of shape [batch, rows, columns], as code for one instruction set may see it.
struct Matrices {
  std::byte* data = nullptr;
  /// In elements.
  std::int64_t batch_stride = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  int rows = 0;
  int columns = 0;
  bool conj = false;
};

struct SmallSystems {
  Matrices x;
  Matrices a;
  Matrices b;
  std::int32_t* info = nullptr;
};

struct SmallProducts {
  Matrices out;
  Matrices a;
  Matrices b;
  /// Its data is null if there is none.
  Matrices bias;
  /// One element each.
  const void* alpha = nullptr;
  const void* beta = nullptr;
};

/// Each function works on the members from `begin` up to `end`. Its `scratch` is aligned for
/// vectors, and has room for the inputs of as many members as there are lanes.
struct SmallMatrixKernels {
  int lanes;
  /// Returns whether a member is singular.
  bool (*solve)(const SmallSystems&, std::int64_t begin, std::int64_t end, void* scratch);
  void (*multiply)(const SmallProducts&, std::int64_t begin, std::int64_t end, void* scratch);
};

RUSHLIGHT_FOR_EACH_SET(SmallMatrixKernels small_matrix_kernels(ScalarType dtype));

}  // namespace rushlight::cpu
