// Stands in for this folder in a build without Vulkan.

#include "core/fail.h"
#include "gpu/vulkan/devices.h"

namespace rushlight::gpu::vulkan {

const Census& census() {
  static const Census none{
      .count = 0,
      .problem = "rushlight was built without Vulkan; build it with RUSHLIGHT_VULKAN=ON"};
  return none;
}

std::unique_ptr<Backend> make_backend(int /*index*/) { fail<DeviceError>("{}", census().problem); }

}  // namespace rushlight::gpu::vulkan
