#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/elements.h"

namespace rushlight::cpu {

/// Copies packed elements, possibly onto themselves, and applies an operand's lazy flags.
void apply_flags(const Elements& operand, std::byte* to, const std::byte* from, std::int64_t count);

}  // namespace rushlight::cpu
