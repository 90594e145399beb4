#pragma once

#include "gpu/backend.h"

namespace rushlight::gpu {

void map(GpuBackend& backend, MapFunction function, const MapPlan& plan);

}  // namespace rushlight::gpu
