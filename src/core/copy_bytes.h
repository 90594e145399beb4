#pragma once

#include <cstddef>
#include <cstdint>

#include "core/backend.h"

namespace rushlight {

/// Queues a copy within one device, unseen by any trace.
inline void copy_bytes(Backend& backend, std::byte* destination, std::byte* source,
                       std::int64_t bytes) {
  MapPlan plan;
  plan.sizes = {bytes};
  plan.numel = bytes;
  plan.compute = kInt;
  plan.operands = {{{destination, kByte}}, {{source, kByte}}};
  plan.strides = {1, 1};
  backend.map(kCopyFunction, plan);
}

}  // namespace rushlight
