#pragma once

// How the points of a `FusedPlan` are cut into boxes, whose values stay in the cache.

#include <optional>

#include "core/plans/fused.h"

namespace rushlight::cpu {

bool is_stored_per_row(const FusedPlan& plan, const FusedPlan::Store& store);

/// Those of a box that no edge cuts short. If a reduction feeds what is not per row, the box has
/// whole rows, and there is none if they are too large for that to pay.
std::optional<DimVector> choose_box_extents(const FusedPlan& plan);

}  // namespace rushlight::cpu
