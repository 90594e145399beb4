#pragma once

#include <cstdint>

#include "rushlight/generator.h"

namespace rushlight {

/// A place in the sequence of Philox blocks that a seed gives.
struct RandomPosition {
  std::uint64_t seed;
  std::uint64_t counter;
};

/// Throws if a generator is given that is not for this device's type. Any will do for `meta`.
void check_generator(OptionalRef<Generator> generator, Device device);

/// Claims the next `blocks` blocks of the generator, or else of the device's default one.
RandomPosition claim_random_blocks(OptionalRef<Generator> generator, Device device,
                                   std::uint64_t blocks);

}  // namespace rushlight
