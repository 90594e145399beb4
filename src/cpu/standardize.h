#pragma once

#include "core/plans/standardize.h"

namespace rushlight::cpu {

void standardize(const NormPlan& plan);

}  // namespace rushlight::cpu
