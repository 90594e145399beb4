#pragma once

#include "rushlight/scalar.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// out = beta * bias + alpha * a @ b, for batches of matrices of one dtype, which is not bool.
/// Sums are formed in its compute dtype. No size is zero. The inputs have any strides, zero
/// included, and may have the conjugate flag but not the negation flag.
struct MatrixProduct {
  /// [batch, m, n]: contiguous, or a section of a tensor that is.
  Tensor out;
  /// [batch, m, k] and [batch, k, n].
  Tensor a;
  Tensor b;
  /// [batch, m, n], or undefined, in which case `beta` is zero. It may be exactly `out`.
  Tensor bias;
  Scalar alpha = 1;
  Scalar beta = 0;
  /// Whether float32 and complex64 operands may be rounded to TF32.
  bool allow_tf32 = false;
};

}  // namespace rushlight
