#pragma once

// What the operators that rest on LU share.

#include "core/plans/lu.h"
#include "ops/spec.h"

namespace rushlight::ops {

/// A view of a new result, whose last `kept` dimensions follow a single one for the batch.
Tensor with_flat_batch(const Tensor& result, std::int64_t kept);

/// Runs a plan whose `info` is a view of this one, and throws if it is checked and meets a zero
/// pivot. The message ends with what was `expected`.
void eliminate(const LuPlan& plan, const Tensor& info,
               const char* expected = "an invertible matrix");

}  // namespace rushlight::ops
