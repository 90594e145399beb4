#pragma once

#include <cstdint>

namespace rushlight {

/// What an elimination is for.
enum class LuGoal : std::uint8_t { Factors, Solution, Inverse, Determinant };

}  // namespace rushlight
