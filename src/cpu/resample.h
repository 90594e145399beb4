#pragma once

#include "core/plans/grid.h"
#include "core/plans/resample.h"

namespace rushlight::cpu {

void resample(const ResamplePlan& plan);
void sample_grid(const GridPlan& plan);

}  // namespace rushlight::cpu
