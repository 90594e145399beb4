#pragma once

#include "core/plans.h"
#include "generated/map_function.h"

namespace rushlight::cpu {

void map(MapFunction function, const MapPlan& plan);

}  // namespace rushlight::cpu
