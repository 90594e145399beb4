#pragma once

#include "core/plans/map.h"

namespace rushlight::cpu {

void map(MapFunction function, const MapPlan& plan);

}  // namespace rushlight::cpu
