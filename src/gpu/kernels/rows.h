#pragma once

#include "core/plans/rows.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void normalize_rows(GpuBackend& backend, const RowPlan& plan);

}  // namespace rushlight::gpu
