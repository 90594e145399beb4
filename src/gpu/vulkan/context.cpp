#include "gpu/vulkan/context.h"

#include <vector>

namespace rushlight::gpu::vulkan {
namespace {

constexpr VkBool32 flag(bool value) { return value ? VK_TRUE : VK_FALSE; }

}  // namespace

Context::Context(const Adapter& adapter) : VolkDeviceTable{}, adapter_(adapter) {
  const Limits& limits = adapter.limits;
  const bool fragments = limits.float16_fragments || limits.int8_fragments;
  const VkPhysicalDeviceFeatures features{.shaderFloat64 = flag(limits.float64),
                                          .shaderInt64 = flag(limits.int64),
                                          .shaderInt16 = flag(limits.narrow_storage)};
  VkPhysicalDeviceVulkan11Features features11{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .storageBuffer16BitAccess = flag(limits.narrow_storage)};
  VkPhysicalDeviceVulkan12Features features12{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .storageBuffer8BitAccess = flag(limits.narrow_storage),
      .shaderFloat16 = flag(limits.float16_fragments),
      .shaderInt8 = flag(limits.narrow_storage),
      .timelineSemaphore = VK_TRUE,
      .bufferDeviceAddress = VK_TRUE,
      .vulkanMemoryModel = flag(fragments),
      .vulkanMemoryModelDeviceScope = flag(fragments)};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      .subgroupSizeControl = flag(adapter.subgroup_size_varies),
      .computeFullSubgroups = VK_TRUE};
  VkPhysicalDeviceCooperativeMatrixFeaturesNV matrices{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_NV,
      .cooperativeMatrix = VK_TRUE};

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queue,
                          .pEnabledFeatures = &features};
  chain(info, features11);
  chain(info, features12);
  std::vector<const char*> extensions;
  if (limits.subgroup_shuffle) {
    chain(info, subgroups);
    extensions.push_back(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  }
  if (fragments) {
    chain(info, matrices);
    extensions.push_back(VK_NV_COOPERATIVE_MATRIX_EXTENSION_NAME);
  }
  info.enabledExtensionCount = static_cast<std::uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  check("vkCreateDevice", vkCreateDevice(adapter.handle, &info, nullptr, &device_));
  volkLoadDeviceTable(this, device_);
}

}  // namespace rushlight::gpu::vulkan
