#pragma once

#include "core/plans/lu.h"

namespace rushlight::cpu {

/// Returns whether a member is singular.
bool factor_lu(const LuPlan& plan);
/// Its route for large matrices, and for batches that would leave the lanes empty.
bool factor_lu_with_lapack(const LuPlan& plan);

/// A measure of the work for one member.
inline std::int64_t multiplications_in(const LuPlan& plan) {
  return plan.rows() * plan.columns() * (plan.steps() / 3 + plan.right_sides());
}

void order_rows(const RowOrder& plan);

}  // namespace rushlight::cpu
