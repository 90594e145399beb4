#pragma once

#include <cstdint>

#include "rushlight/export.h"

namespace rushlight {

/// Restarts the random numbers of every device. After the same seed and the same calls, all
/// devices draw the same numbers.
RUSHLIGHT_API void manual_seed(std::uint64_t seed);

/// The last seed given, or the one that the process drew from the system.
RUSHLIGHT_API std::uint64_t initial_seed();

}  // namespace rushlight
