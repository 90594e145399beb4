#pragma once

#include "core/plans/compact.h"

namespace rushlight::cpu {

void compact(const CompactPlan& plan);
void number_runs(const RunPlan& plan);

}  // namespace rushlight::cpu
