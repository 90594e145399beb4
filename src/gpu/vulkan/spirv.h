#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rushlight::gpu::vulkan {

using Spirv = std::vector<std::uint32_t>;

/// The floating-point widths, in bits, for which a kernel asks for more than Vulkan's loose
/// default.
struct FloatModes {
  /// Signed zeros, infinities and NaN are not optimised away.
  std::vector<std::uint32_t> special_values;
  /// Subnormal numbers are not flushed.
  std::vector<std::uint32_t> subnormals;
  /// Results are rounded to nearest, and not towards zero.
  std::vector<std::uint32_t> nearest_even;
};

/// Compiles a compute shader for Vulkan 1.2 through the cache on disk. Throws a `DeviceError` with
/// the compiler's log.
Spirv compile_glsl(const std::string& source, const FloatModes& modes, std::string_view device);

/// Whether the shader's threads exchange values with, or wait for, their subgroup.
bool uses_subgroups(std::string_view source);

}  // namespace rushlight::gpu::vulkan
