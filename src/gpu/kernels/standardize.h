#pragma once

#include "core/plans/standardize.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void standardize(GpuBackend& backend, const NormPlan& plan);

}  // namespace rushlight::gpu
