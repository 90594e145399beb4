#pragma once

#include <memory>

#include "core/plans/fused.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

bool can_fuse(const Limits& limits, const FusedPlan& plan);
std::unique_ptr<FusedKernel> fuse(GpuBackend& backend, const FusedPlan& plan);

}  // namespace rushlight::gpu
