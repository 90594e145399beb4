#pragma once

// Shapes and views of batches of matrices, which the operators of linear algebra share.

#include "ops/checks.h"
#include "ops/spec.h"

namespace rushlight::ops {

inline DimVector joined(IntArrayRef first, IntArrayRef second) {
  DimVector sizes = first;
  sizes.append(second);
  return sizes;
}

/// The same result, for which `out` may have another dtype.
inline TensorSpec converting(TensorSpec spec) {
  spec.converts = true;
  return spec;
}

/// Dense matrices with the dtype and device of `like`.
TensorSpec matrices_spec(IntArrayRef shape, const Tensor& like, bool by_columns);

/// The same with the batch of `like`.
TensorSpec matrices_spec(const Tensor& like, std::int64_t rows, std::int64_t columns,
                         bool by_columns);

/// An `info` for each matrix.
TensorSpec info_spec(const Tensor& matrices);

/// Checks the matrices of a @ x = b, or of x @ a = b unless `left`, whose batches broadcast. Then x
/// is stored by columns, so that it is contiguous in the transposed equation.
TensorSpec solution_spec(Named a, Named b, bool left = true);

/// The matrices broadcast to `batch`, as [count, rows, columns] and without the negation flag. It
/// is a view if it can be.
Tensor as_one_batch(const Tensor& matrices, IntArrayRef batch);

/// The same for their own batch.
Tensor as_one_batch(const Tensor& matrices);

/// A view of a new result, whose last `kept` dimensions follow a single one for the batch.
Tensor with_flat_batch(const Tensor& result, std::int64_t kept);

void fill_identity(const Tensor& matrices);

}  // namespace rushlight::ops
