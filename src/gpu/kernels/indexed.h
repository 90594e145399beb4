#pragma once

#include "core/indexed_loops.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void gather(GpuBackend& backend, const GatherPlan& plan);
void scatter(GpuBackend& backend, const ScatterPlan& plan);

// Two ways to combine values that may meet in one element, in a fixed order and without float
// atomics. Both take fewer than `kIndexLimit` steps.

/// For tables with few elements along the indexed dimensions. Returns false, having done nothing,
/// if this one has too many.
bool combine_in_windows(GpuBackend& backend, const IndexedLoops& loops, Combine combine);
/// For any.
void combine_in_sorted_order(GpuBackend& backend, const IndexedLoops& loops, Combine combine);

/// Whether the work is a sum whose every partial total is exact, which may be formed in any order.
inline bool is_sum_of_words(const IndexedLoops& loops, Combine combine) {
  return combine == Combine::Sum && kind_of(loops.table.dtype) == NumberKind::Integer &&
         element_size(loops.table.dtype) >= 4;
}

}  // namespace rushlight::gpu
