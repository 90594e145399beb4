#pragma once

#include "core/plans/grid.h"
#include "core/plans/resample.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void resample(GpuBackend& backend, const ResamplePlan& plan);
void sample_grid(GpuBackend& backend, const GridPlan& plan);

}  // namespace rushlight::gpu
