#pragma once

// What the operators that rest on LU share.

#include "core/plans/lu.h"
#include "ops/spec.h"

namespace rushlight::ops {

/// Runs a plan whose `info` is a view of this one, and throws if it is checked and meets a zero
/// pivot. The message ends with what was `expected`.
void eliminate(const LuPlan& plan, const Tensor& info,
               const char* expected = "an invertible matrix");

}  // namespace rushlight::ops
