#pragma once

#include "core/plans/reduce.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void reduce(GpuBackend& backend, Reduction reduction, const ReducePlan& plan);

}  // namespace rushlight::gpu
