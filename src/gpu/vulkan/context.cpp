#include "gpu/vulkan/context.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/fail.h"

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

  const std::vector<float> priorities(kComputeQueues, 1);
  const auto request = [&](const QueueFamily& family, std::uint32_t most) {
    return VkDeviceQueueCreateInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = family.index,
                                   .queueCount = std::min(family.queues, most),
                                   .pQueuePriorities = priorities.data()};
  };
  const std::array queues = {request(adapter.compute, kComputeQueues),
                             request(adapter.transfer, kTransferQueues)};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = adapter.transfer.queues > 0 ? 2U : 1U,
                          .pQueueCreateInfos = queues.data(),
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
  if (adapter.host_import_alignment != 0)
    extensions.push_back(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
  info.enabledExtensionCount = static_cast<std::uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  check("vkCreateDevice", vkCreateDevice(adapter.handle, &info, nullptr, &device_));
  volkLoadDeviceTable(this, device_);
  const auto fetch = [&](const VkDeviceQueueCreateInfo& asked, std::deque<DriverQueue>& opened) {
    for (std::uint32_t i = 0; i < asked.queueCount; ++i)
      vkGetDeviceQueue(device_, asked.queueFamilyIndex, i, &opened.emplace_back().handle);
  };
  fetch(queues[0], compute_queues_);
  fetch(queues[1], transfer_queues_);
}

OwnedMemory Context::allocate(const VkMemoryAllocateInfo& info) const {
  const VkPhysicalDeviceMemoryProperties& memory = adapter_.memory;
  const VkMemoryHeap& heap = memory.memoryHeaps[memory.memoryTypes[info.memoryTypeIndex].heapIndex];
  if (info.allocationSize > heap.size) fail_call("vkAllocateMemory", VK_ERROR_OUT_OF_DEVICE_MEMORY);
  if (++allocations_ > adapter_.max_allocations) {
    --allocations_;
    fail<OutOfMemoryError>("out of memory: {} allows at most {} allocations",
                           adapter_.properties.name, adapter_.max_allocations);
  }
  VkDeviceMemory handle = VK_NULL_HANDLE;
  const VkResult result = vkAllocateMemory(device_, &info, nullptr, &handle);
  if (result == VK_SUCCESS) return {handle, {this}};
  --allocations_;
  fail_call("vkAllocateMemory", result);
}

void FreeMemory::operator()(VkDeviceMemory memory) const noexcept {
  context->vkFreeMemory(context->device_, memory, nullptr);
  --context->allocations_;
}

DriverQueue& Context::queue(const QueueFamily& family, std::uint32_t number) const {
  auto& opened = family.index == adapter_.compute.index ? compute_queues_ : transfer_queues_;
  return opened[number == 0 || opened.size() == 1 ? 0 : 1 + (number - 1) % (opened.size() - 1)];
}

}  // namespace rushlight::gpu::vulkan
