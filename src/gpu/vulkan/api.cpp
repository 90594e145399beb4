#include "gpu/vulkan/api.h"

#include "core/fail.h"

namespace rushlight::gpu::vulkan {

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver could not initialise";
    case VK_ERROR_DEVICE_LOST: return "the device was lost, and the process must be restarted";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer could not be loaded";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "there is no compatible driver";
    case VK_ERROR_TOO_MANY_OBJECTS: return "the driver holds too many objects";
    default: return text("the driver returned VkResult {}", static_cast<int>(result));
  }
}

void fail_call(const char* call, VkResult result) {
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS) {
    fail<OutOfMemoryError>("{} failed: {}", call, describe(result));
  }
  fail<DeviceError>("{} failed: {}", call, describe(result));
}

}  // namespace rushlight::gpu::vulkan
