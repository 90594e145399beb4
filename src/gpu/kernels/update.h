#pragma once

#include "core/plans/update.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void update_parameters(GpuBackend& backend, const UpdatePlan& plan);

}  // namespace rushlight::gpu
