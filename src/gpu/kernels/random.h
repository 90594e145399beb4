#pragma once

#include "core/plans/random.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void random(GpuBackend& backend, const RandomPlan& plan);

}  // namespace rushlight::gpu
