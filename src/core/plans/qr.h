#pragma once

// Householder QR, in LAPACK's form: Q = H[0] H[1] ... H[k - 1] with H[i] = I - tau[i] v v^H, where
// v is zero above row i, one in it, and column i of the factors below it.
//
// Dtypes are those of a BLAS, and no size is zero. Inputs have any strides and may have the
// conjugate flag. A non-finite matrix affects no other member of the batch. Nothing waits.

#include "rushlight/tensor.h"

namespace rushlight {

/// a = Q R, where `a` is [batch, m, n] and k = min(m, n). An output that is not wanted is left
/// undefined. The matrices that are wanted are dense, and stored column after column.
struct QrPlan {
  Tensor a;
  /// [batch, m, n], with R on and above the diagonal, and [batch, k], contiguous: both or neither.
  /// The factors may be exactly `a`.
  Tensor factors;
  Tensor tau;
  /// [batch, m, k] or [batch, m, m].
  Tensor q;
  /// [batch, k, n] or [batch, m, n], with zeros below the diagonal, which is real.
  Tensor r;
};

/// out = Q c, or Q^H c. To multiply from the right, transpose `out` and `c`, conjugate `reflectors`
/// and `tau`, and invert `adjoint`.
struct ReflectorPlan {
  /// [batch, m, p], without flags. It is stored by rows or by columns, and may be a section of a
  /// larger tensor.
  Tensor out;
  /// [batch, m, k] with k <= m, of which only the part below the diagonal counts, and [batch, k].
  Tensor reflectors;
  Tensor tau;
  /// [batch, m, p], and perhaps exactly `out`. If it is undefined, `out` gets the first p columns
  /// of Q, where k <= p <= m; it must then be stored by columns, and `adjoint` be false.
  Tensor c;
  bool adjoint = false;
};

}  // namespace rushlight
