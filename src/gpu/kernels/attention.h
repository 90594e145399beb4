#pragma once

#include "core/plans/attention.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void attend(GpuBackend& backend, const AttentionPlan& plan);

}  // namespace rushlight::gpu
