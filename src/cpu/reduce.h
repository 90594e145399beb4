#pragma once

#include "core/plans/reduce.h"

namespace rushlight::cpu {

void reduce(Reduction reduction, const ReducePlan& plan);

}  // namespace rushlight::cpu
