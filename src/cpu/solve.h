#pragma once

#include "core/plans.h"

namespace rushlight::cpu {

/// Returns whether a member is singular.
bool solve(const LinearSystems& systems);

}  // namespace rushlight::cpu
