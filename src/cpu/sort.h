#pragma once

#include "core/plans/sort.h"

namespace rushlight::cpu {

void sort(const SortPlan& plan);
void search(const SearchPlan& plan);

}  // namespace rushlight::cpu
