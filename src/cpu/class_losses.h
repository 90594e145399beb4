#pragma once

#include "core/plans/cross_entropy.h"
#include "core/plans/ctc.h"

namespace rushlight::cpu {

void cross_entropy(const CrossEntropyPlan& plan);
void align_labels(const CtcPlan& plan);

}  // namespace rushlight::cpu
