#pragma once

// Factorisations that only LAPACK does. All tensors are on the CPU, dense, not empty and without
// flags; matrices are [batch, rows, columns] in a dtype of the BLAS, and are stored by columns.

#include "rushlight/tensor.h"

namespace rushlight::host {

/// Bunch and Kaufman's factors of symmetric or Hermitian matrices, in the form of LAPACK's `sytrf`.
struct LdlFactors {
  /// Only the lower triangle counts.
  Tensor factors;
  /// [batch, n], int32.
  Tensor pivots;
  bool hermitian = false;
};

/// Replaces the matrices in `ldl.factors`, with zeros above the diagonal. `info` is [batch], int32:
/// zero, or the position from 1 of the first pivot that is zero. A member that is not finite gets
/// NaN.
void factor_ldl(const LdlFactors& ldl, const Tensor& info);

/// Replaces `b` by the solutions. Throws if the pivots are not such as `factor_ldl` gives.
void solve_ldl(const LdlFactors& ldl, const Tensor& b);

/// Eigenvalues of general matrices. A member that is not finite gets NaN.
struct EigPlan {
  /// [batch, n], complex.
  Tensor values;
  /// Complex columns of length 1, or undefined.
  Tensor vectors;
  /// [batch], int32: not zero if the iteration did not converge.
  Tensor info;
  /// It is spoiled.
  Tensor a;
};

void eig(const EigPlan& plan);

}  // namespace rushlight::host
