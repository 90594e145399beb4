#include "gpu/vulkan/context.h"

namespace rushlight::gpu::vulkan {
namespace {

constexpr VkBool32 flag(bool value) { return value ? VK_TRUE : VK_FALSE; }

}  // namespace

Context::Context(const Adapter& adapter) : VolkDeviceTable{}, adapter_(adapter) {
  const Limits& limits = adapter.limits;
  const VkPhysicalDeviceFeatures features{.shaderFloat64 = flag(limits.float64),
                                          .shaderInt64 = flag(limits.int64),
                                          .shaderInt16 = flag(limits.narrow_storage)};
  VkPhysicalDeviceVulkan11Features features11{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .storageBuffer16BitAccess = flag(limits.narrow_storage)};
  VkPhysicalDeviceVulkan12Features features12{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .storageBuffer8BitAccess = flag(limits.narrow_storage),
      .shaderInt8 = flag(limits.narrow_storage),
      .timelineSemaphore = VK_TRUE,
      .bufferDeviceAddress = VK_TRUE};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      .subgroupSizeControl = flag(adapter.subgroup_size_varies),
      .computeFullSubgroups = VK_TRUE};

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const char* const extension = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queue,
                          .pEnabledFeatures = &features};
  chain(info, features11);
  chain(info, features12);
  if (limits.subgroup_shuffle) {
    chain(info, subgroups);
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &extension;
  }
  check("vkCreateDevice", vkCreateDevice(adapter.handle, &info, nullptr, &device_));
  volkLoadDeviceTable(this, device_);
}

}  // namespace rushlight::gpu::vulkan
