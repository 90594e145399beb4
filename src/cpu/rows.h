#pragma once

#include "core/plans/rows.h"

namespace rushlight::cpu {

void normalize_rows(const RowPlan& plan);

}  // namespace rushlight::cpu
