#pragma once

#include <cstdint>

#include "core/plans/random.h"
#include "cpu/instruction_set.h"

namespace rushlight::cpu {

void random(const RandomPlan& plan);

/// `draw` makes a multiple of this many elements: whole vectors of Philox blocks in every set.
inline constexpr std::int64_t kDrawUnit = 64;

/// Writes the plan's elements from `first` on, which is a multiple of `kDrawUnit`. They are of its
/// `drawn_dtype`.
RUSHLIGHT_FOR_EACH_SET(void draw(void* output, const RandomPlan& plan, std::int64_t first,
                                 std::int64_t count));

}  // namespace rushlight::cpu
