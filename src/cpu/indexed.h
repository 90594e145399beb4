#pragma once

#include "core/plans/indexed.h"

namespace rushlight::cpu {

void gather(const GatherPlan& plan);
void scatter(const ScatterPlan& plan);

}  // namespace rushlight::cpu
