#pragma once

#include "core/backend.h"
#include "core/plans/grid.h"
#include "core/plans/resample.h"

namespace rushlight::cpu {

void resample(Backend& backend, const ResamplePlan& plan);
void sample_grid(const GridPlan& plan);

}  // namespace rushlight::cpu
