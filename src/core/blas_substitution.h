#pragma once

// Puts triangular systems in the terms of a BLAS, on the CPU and on CUDA alike.

#include "core/blas_product.h"
#include "core/plans/triangular.h"

namespace rushlight {

/// Replaces x, which is `rows` by `columns`, by the solution of op(a) @ solution = x, or else of
/// solution @ op(a) = x.
struct BlasSubstitution {
  bool from_right = false;
  /// Of `a` as it is stored.
  bool upper = false;
  bool unitriangular = false;
  int rows = 1;
  int columns = 1;
  BlasMatrices a;
  BlasMatrices x;

  /// Whether `trsv` can do it.
  bool has_one_vector() const { return !from_right && columns == 1; }
};

/// Solves the systems through `trsm`. The triangle is copied only if no `BlasOp` describes it.
void substitute_with_blas(const TriangularSystems& systems,
                          FunctionRef<void(const BlasSubstitution&)> trsm);

}  // namespace rushlight
