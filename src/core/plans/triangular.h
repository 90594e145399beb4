#pragma once

#include "rushlight/tensor.h"

namespace rushlight {

/// Solves a @ x = b by substitution, for batches in a dtype of the BLAS. No size is zero. To solve
/// x @ a = b, transpose all three. A zero on the diagonal gives infinities or NaN, in that member
/// alone.
struct TriangularSystems {
  /// [batch, n, k], without flags. It is stored by rows or by columns, and may be a section of a
  /// larger tensor.
  Tensor x;
  /// [batch, n, n], with any strides and perhaps the conjugate flag. Only its triangle is read.
  Tensor a;
  /// [batch, n, k], likewise. It may be exactly `x`.
  Tensor b;
  bool upper = false;
  /// The diagonal is taken to be ones, and is not read.
  bool unitriangular = false;
};

}  // namespace rushlight
