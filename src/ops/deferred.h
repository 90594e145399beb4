#pragma once

#include "core/fail.h"
#include "core/fault.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// Complains if any element of a bool tensor is true, without waiting for its device: at once on
/// the CPU, at the next wait on a GPU, and never on `meta`.
///
///   fail_if_any(weights < 0, [](Fault) { fail<ValueError>("a weight is negative"); });
void fail_if_any(const Tensor& flags, Complaint complain);

}  // namespace rushlight::ops
