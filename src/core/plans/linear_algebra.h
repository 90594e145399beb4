#pragma once

#include "rushlight/scalar.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// out = beta * bias + alpha * a @ b, for batches of matrices of one dtype, which is not bool.
/// Sums are formed in its compute dtype. No size is zero. The inputs have any strides, zero
/// included, and may have the conjugate flag but not the negation flag.
struct MatrixProduct {
  /// [batch, m, n], contiguous.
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

/// Solves a @ x = b by LU with partial pivoting. Its dtypes are those of a BLAS; sizes, strides and
/// flags are as in `MatrixProduct`. A singular or non-finite matrix affects no other member of the
/// batch.
struct LinearSystems {
  /// [batch, n, k], contiguous.
  Tensor x;
  /// [batch], int32, contiguous: zero, or the position from 1 of the first pivot that is zero.
  Tensor info;
  /// [batch, n, n] and [batch, n, k].
  Tensor a;
  Tensor b;
  /// Whether the caller is about to look for singular members, so the back end may wait to tell it
  /// that there are none. Otherwise the back end must not wait for the device.
  bool checked = false;
};

}  // namespace rushlight
