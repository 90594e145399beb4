#pragma once

#include "core/plans/scan.h"

namespace rushlight::cpu {

void scan(const ScanPlan& plan);

}  // namespace rushlight::cpu
