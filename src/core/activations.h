#pragma once

// Constants that activation functions share with their derivatives.

#include <limits>

namespace rushlight {

/// From Klambauer, Unterthiner, Mayr and Hochreiter, "Self-normalizing neural networks" (2017).
inline constexpr double kSeluAlpha = 1.6732632423543772848;
inline constexpr double kSeluScale = 1.0507009873554804934;

/// A threshold that no number is above.
inline constexpr double kNoLimit = std::numeric_limits<double>::infinity();

}  // namespace rushlight
