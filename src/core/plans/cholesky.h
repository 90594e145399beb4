#pragma once

#include "rushlight/tensor.h"

namespace rushlight {

/// Finds the lower triangular factor with factor @ factor.mH = a, for batches in a dtype of the
/// BLAS. No size is zero. A member that fails affects no other.
struct CholeskyPlan {
  /// [batch, n, n], dense and stored by columns. It gets zeros above the diagonal. From the row of
  /// a failure on, the diagonal is NaN and the entries before it are either right or NaN.
  Tensor factor;
  /// [batch], int32, contiguous: zero, or the position from 1 of the first pivot that is not
  /// positive.
  Tensor info;
  /// [batch, n, n], with any strides and perhaps the conjugate flag. Only what is below the
  /// diagonal counts, and the real part of the diagonal.
  Tensor a;
  /// As in `LuPlan`.
  bool checked = false;
};

}  // namespace rushlight
