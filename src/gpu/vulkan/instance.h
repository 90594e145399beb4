#pragma once

#include <vector>

#include "gpu/process.h"
#include "gpu/runtime.h"
#include "gpu/vulkan/adapter.h"

namespace rushlight::gpu::vulkan {

/// What the process's one Vulkan instance found. It is never destroyed.
struct Instance {
  ForkGuard fork_guard{kVulkan};
  Census census;
  /// The usable devices, best first.
  std::vector<Adapter> adapters;
};

/// Opens the loader at the first call. What goes wrong is in the census.
const Instance& instance();

/// Throws a `DeviceError` with what the validation layer has said since the last call, if anything.
void raise_validation_messages();

}  // namespace rushlight::gpu::vulkan
