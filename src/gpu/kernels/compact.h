#pragma once

#include "core/plans/compact.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void compact(GpuBackend& backend, const CompactPlan& plan);
void number_runs(GpuBackend& backend, const RunPlan& plan);

}  // namespace rushlight::gpu
