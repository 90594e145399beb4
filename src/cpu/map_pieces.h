#pragma once

// A map over a single run in which some operands are not of the kernel's dtypes, as with half types
// and masks. They pass through pieces so short that all operands stream from memory at once.

#include <cstdint>

#include "core/plans/map.h"
#include "cpu/map_kernel.h"

namespace rushlight::cpu {

bool is_convertible_run(const MapPlan& plan);

/// Computes some of the elements of such a plan, on this thread.
void map_in_pieces(const MapKernel& kernel, const MapPlan& plan, std::int64_t begin,
                   std::int64_t end);

}  // namespace rushlight::cpu
