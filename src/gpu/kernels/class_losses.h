#pragma once

#include "core/plans/cross_entropy.h"
#include "core/plans/ctc.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void cross_entropy(GpuBackend& backend, const CrossEntropyPlan& plan);
void align_labels(GpuBackend& backend, const CtcPlan& plan);

}  // namespace rushlight::gpu
