#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

namespace rushlight::gpu::vulkan {

/// The optional features that may be used, and ceilings on a device's limits. Taking some away
/// imitates a modest GPU.
struct Mask {
  static constexpr std::uint64_t kAny = std::numeric_limits<std::uint64_t>::max();

  /// Reads RUSHLIGHT_VULKAN_MASK, as docs/devices.md describes it. Throws a `ValueError`.
  static Mask parse(std::string_view list);

  bool int64 = true;
  bool narrow_storage = true;
  bool float64 = true;
  bool subgroup_shuffle = true;
  bool host_import = true;

  std::uint64_t max_group_size = kAny;
  std::uint64_t max_shared_bytes = kAny;
  std::uint64_t max_argument_bytes = kAny;
  std::uint64_t max_groups = kAny;
  std::uint64_t max_allocations = kAny;
  std::uint64_t max_buffer_bytes = kAny;
};

}  // namespace rushlight::gpu::vulkan
