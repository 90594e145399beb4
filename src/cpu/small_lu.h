#pragma once

#include "core/plans/lu_goal.h"
#include "cpu/small_matrices.h"

namespace rushlight::cpu {

/// See `LuPlan`. The scratch holds `rows` times `pitch` entries, and one more for each step.
struct SmallElimination {
  LuGoal goal;
  Matrices a;
  std::int32_t* info;
  Matrices factors;
  std::int32_t* pivots;
  bool pivoting;
  Matrices x;
  Matrices b;
  Matrices determinant;
  Matrices logarithm;
  /// At least the columns of a and x together.
  int pitch;
};

/// The products of columns, given as `LuPlan` gives determinants. The scratch holds one column.
struct PivotProducts {
  Matrices pivots;
  Matrices determinant;
  Matrices logarithm;
};

/// Substitution in place, with one triangle of LU factors for all members. It needs no scratch.
struct SmallTriangle {
  static constexpr int kMaxSize = 16;

  /// Stored by columns, which are as far apart as the members of `sides`.
  const void* factors;
  /// A column each.
  Matrices sides;
  bool upper;
};

RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallTriangle> small_triangle_kernel(ScalarType dtype));
RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallElimination> small_lu_kernel(ScalarType dtype));
RUSHLIGHT_FOR_EACH_SET(LaneKernel<PivotProducts> pivot_product_kernel(ScalarType dtype));

}  // namespace rushlight::cpu
