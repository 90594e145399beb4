#pragma once

#include "core/plans/linear_algebra.h"

namespace rushlight::cpu {

/// Returns whether a member is singular.
bool solve(const LinearSystems& systems);

}  // namespace rushlight::cpu
