#pragma once

#include <memory>

#include "core/plans/fused.h"

namespace rushlight::cpu {

bool can_fuse(const FusedPlan& plan);
std::unique_ptr<FusedKernel> fuse(const FusedPlan& plan);

}  // namespace rushlight::cpu
