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

RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallElimination> small_lu_kernel(ScalarType dtype));
RUSHLIGHT_FOR_EACH_SET(LaneKernel<PivotProducts> pivot_product_kernel(ScalarType dtype));

}  // namespace rushlight::cpu
