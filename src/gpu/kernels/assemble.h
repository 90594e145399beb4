#pragma once

#include "core/plans/assembly.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void assemble(GpuBackend& backend, const AssemblyPlan& plan);

}  // namespace rushlight::gpu
