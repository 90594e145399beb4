#pragma once

#include "core/plans/lu.h"

namespace rushlight::cpu {

/// Returns whether a member is singular.
bool factor_lu(const LuPlan& plan);
/// Its route for large matrices, and for batches that would leave the lanes empty.
bool factor_lu_with_blas(const LuPlan& plan);

void order_rows(const RowOrder& plan);

}  // namespace rushlight::cpu
