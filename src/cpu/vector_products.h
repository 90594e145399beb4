#pragma once

// A large real matrix times a few vectors, as a model needs for each token. Memory is the limit, so
// the matrix is read once, in place and in its own dtype, in long runs and by all threads.

#include <cstddef>
#include <cstdint>

#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight {
struct MatrixProduct;
}

namespace rushlight::cpu {

/// Contiguous runs of a matrix, each of at least `kShortestRun` elements. The factors and the sums
/// are contiguous, and in the compute dtype.
struct MatrixRuns {
  static constexpr int kShortestRun = 32;

  const std::byte* first;
  /// In elements.
  std::int64_t pitch;
  std::int64_t count;
  std::int64_t length;
};

struct VectorKernels {
  using Kernel = void (*)(void* sums, const MatrixRuns& runs, const void* factors);

  /// A sum for each run, with a factor for each of its elements.
  Kernel along_runs;
  /// A sum for each element of a run, with a factor for each run.
  Kernel across_runs;
};

RUSHLIGHT_FOR_EACH_SET(VectorKernels vector_kernels(ScalarType dtype));

bool suits_vector_products(const MatrixProduct& product);
void multiply_vectors(const MatrixProduct& product);

}  // namespace rushlight::cpu
