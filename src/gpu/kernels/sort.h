#pragma once

#include "core/plans/sort.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void sort(GpuBackend& backend, const SortPlan& plan);
void search(GpuBackend& backend, const SearchPlan& plan);

/// Gives a plan's median or mode. Its input is sorted already, and `origins` has the position that
/// each element had, as uint32, if the plan wants indices.
void pick_from_sorted(GpuBackend& backend, const SortPlan& plan, const std::byte* origins);

}  // namespace rushlight::gpu
