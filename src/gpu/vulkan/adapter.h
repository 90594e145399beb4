#pragma once

#include <cstdint>

#include "gpu/runtime.h"
#include "gpu/vulkan/api.h"
#include "gpu/vulkan/mask.h"
#include "gpu/vulkan/spirv.h"
#include "rushlight/devices.h"

namespace rushlight::gpu::vulkan {

struct QueueFamily {
  std::uint32_t index = 0;
  std::uint32_t queues = 0;
  std::uint32_t timestamp_bits = 0;
};

/// A physical device, and all that is known about it before it is opened.
struct Adapter {
  /// In order of preference.
  enum class Kind : std::uint8_t { Discrete, Integrated, Other, Cpu };

  VkPhysicalDevice handle = VK_NULL_HANDLE;
  Kind kind = Kind::Other;
  DeviceProperties properties;
  /// Complete but for `fused_multiply_add`, which has to be measured.
  Limits limits;
  FloatModes float_modes;
  /// Whether the device has several subgroup sizes, so that a pipeline must ask for ours.
  bool subgroup_size_varies = false;
  /// Run in a forked child, the exit handlers of NVIDIA's driver crash it and hang its parent.
  bool fork_must_skip_exit = false;
  QueueFamily compute;
  /// The copy engines. It has no queues if the device has no family for them alone.
  QueueFamily transfer;
  double nanoseconds_per_tick = 0;
  /// Of host memory that can become a buffer; zero if none can.
  std::uint64_t host_import_alignment = 0;
  VkPhysicalDeviceMemoryProperties memory{};
  std::uint64_t max_buffer_bytes = 0;
  int max_allocations = 0;
};

/// Throws a `DeviceError` that says what the device lacks, if it cannot be used.
Adapter examine(VkPhysicalDevice device, const Mask& mask);

}  // namespace rushlight::gpu::vulkan
