#pragma once

#include <cstdint>

#include "rushlight/device.h"

namespace rushlight {

/// A place in the sequence of Philox blocks that a seed gives.
struct RandomPosition {
  std::uint64_t seed;
  std::uint64_t counter;
};

/// Claims the next `blocks` blocks of a device's default generator. `device` is resolved and
/// exists.
RandomPosition claim_random_blocks(Device device, std::uint64_t blocks);

}  // namespace rushlight
