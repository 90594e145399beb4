#pragma once

#include "core/plans/scan.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void scan(GpuBackend& backend, const ScanPlan& plan);

}  // namespace rushlight::gpu
