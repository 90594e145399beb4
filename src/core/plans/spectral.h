#pragma once

// Hermitian eigenproblems and singular value decompositions.
//
// Dtypes are those of a BLAS, and no size is zero. The input has any strides and may have the
// conjugate flag. Values are real, [batch, n] and contiguous. Vectors are dense and stored column
// after column, or undefined if they are not wanted. A non-finite matrix gets NaN in its values and
// vectors, and affects no other member of the batch.

#include "rushlight/tensor.h"

namespace rushlight {

/// a = vectors diag(values) vectors^H, with the values ascending.
struct EighPlan {
  Tensor values;
  Tensor vectors;
  /// [batch, n, n]. Only the real parts of the diagonal count, and what is below it.
  Tensor a;
};

/// a = left diag(values) right^T, with the values descending. Nothing is conjugated, so that the
/// plan for a wide matrix is that of its transpose with the sides exchanged.
struct SvdPlan {
  Tensor values;
  /// [batch, m, n] or [batch, m, m], and [batch, n, n]: both or neither.
  Tensor left;
  Tensor right;
  /// [batch, m, n], where m >= n.
  Tensor a;
};

}  // namespace rushlight
