#pragma once

#include <cstdint>

#include "core/plans/elements.h"

namespace rushlight {

enum class Distribution : std::uint8_t { Uniform, Normal };

/// Fills a contiguous run of real floating-point elements from Philox-4x32-10 under the key `seed`.
/// Block `counter + i` gives elements 4i to 4i + 3, or 2i and 2i + 1 in float64, so a value depends
/// on its position alone and is the same on every device.
struct RandomPlan {
  Distribution distribution = Distribution::Uniform;
  Elements output;
  std::int64_t numel = 0;
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
  /// The standard deviation of `Normal`.
  double deviation = 1;
};

}  // namespace rushlight
