#pragma once

#include "core/plans/attention.h"

namespace rushlight::cpu {

void attend(const AttentionPlan& plan);

}  // namespace rushlight::cpu
