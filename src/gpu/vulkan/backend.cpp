#include "gpu/backend.h"

#include "gpu/vulkan/devices.h"

namespace rushlight::gpu::vulkan {

std::unique_ptr<Backend> make_backend(int index) {
  return std::make_unique<GpuBackend>(Device(kVulkan, index), make_runtime(index));
}

}  // namespace rushlight::gpu::vulkan
