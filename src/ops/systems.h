#pragma once

// What the operators that solve with a factorised matrix share.

#include "ops/checks.h"
#include "ops/spec.h"

namespace rushlight::ops {

/// Dense matrices with the dtype and device of `like`.
TensorSpec matrices_spec(IntArrayRef shape, const Tensor& like, bool by_columns);

/// Checks the matrices of a @ x = b, or of x @ a = b unless `left`, whose batches broadcast. Then x
/// is stored by columns, so that it is contiguous in the transposed equation.
TensorSpec solution_spec(Named a, Named b, bool left = true);

/// The matrices broadcast to `batch`, as [count, rows, columns] and without the negation flag. It
/// is a view if it can be.
Tensor as_one_batch(const Tensor& matrices, IntArrayRef batch);

}  // namespace rushlight::ops
