#pragma once

#include "core/plans/cholesky.h"
#include "core/plans/triangular.h"

namespace rushlight::cpu {

void solve_triangular(const TriangularSystems& systems);

/// Returns whether a member failed.
bool factor_cholesky(const CholeskyPlan& plan);

}  // namespace rushlight::cpu
