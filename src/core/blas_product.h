#pragma once

// Puts a matrix product in the terms of a BLAS, on the CPU and on CUDA alike.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "core/function_ref.h"
#include "core/plans/linear_algebra.h"

namespace rushlight {

/// What a BLAS does to a stored matrix before using it, by its letter there.
enum class BlasOp : char { Plain = 'N', Transpose = 'T', Adjoint = 'C' };

/// A batch of column-major matrices. Distances are in elements.
struct BlasMatrices {
  std::byte* data = nullptr;
  BlasOp op = BlasOp::Plain;
  /// From one stored column to the next; at least the length of one.
  int leading = 1;
  std::int64_t batch_stride = 0;
};

/// c = alpha * op(a) @ op(b) + beta * c, where c is m by n and the inner dimension is k. If `beta`
/// is zero, c may hold anything.
struct BlasProduct {
  ScalarType dtype = kFloat;
  int batch = 1;
  int m = 1;
  int n = 1;
  int k = 1;
  BlasMatrices a;
  BlasMatrices b;
  BlasMatrices c;
  Scalar alpha;
  Scalar beta;
};

/// The leading dimension, if the elements along `inner` are adjacent and those lines do not
/// overlap. The stride of a dimension of size 1 says nothing.
std::optional<int> leading_dimension(const Tensor& matrices, int inner, int outer, int largest);

/// Computes `product` through `gemm`. An operand is copied only if no `BlasOp` describes it, and
/// the work is cut up only if a size is beyond `largest`.
void multiply_with_blas(const MatrixProduct& product, FunctionRef<void(const BlasProduct&)> gemm,
                        int largest = std::numeric_limits<int>::max());

}  // namespace rushlight
