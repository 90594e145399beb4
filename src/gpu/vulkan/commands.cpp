#include "gpu/vulkan/commands.h"

namespace rushlight::gpu::vulkan {
namespace {

constexpr VkAccessFlags writes_of(VkPipelineStageFlags stages) {
  return ((stages & kKernel) != 0 ? VK_ACCESS_SHADER_WRITE_BIT : VK_ACCESS_NONE) |
         ((stages & kCopy) != 0 ? VK_ACCESS_TRANSFER_WRITE_BIT : VK_ACCESS_NONE);
}

constexpr VkAccessFlags reads_of(VkPipelineStageFlags stage) {
  if (stage == kHost) return VK_ACCESS_HOST_READ_BIT;
  return stage == kKernel ? VK_ACCESS_SHADER_READ_BIT : VK_ACCESS_TRANSFER_READ_BIT;
}

}  // namespace

CommandBuffer make_command_buffer(const Context& context, const QueueFamily& family,
                                  VkCommandBufferLevel level) {
  CommandBuffer made{
      .pool = context.create(
          "vkCreateCommandPool", context.vkCreateCommandPool, context.vkDestroyCommandPool,
          {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family.index})};
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = made.pool.get(),
                                         .level = level,
                                         .commandBufferCount = 1};
  check("vkAllocateCommandBuffers",
        context.vkAllocateCommandBuffers(context.device(), &info, &made.commands));
  return made;
}

void record_barrier(const Context& context, VkCommandBuffer commands, VkPipelineStageFlags before,
                    VkPipelineStageFlags after) {
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = writes_of(before),
                                .dstAccessMask = reads_of(after) | writes_of(after)};
  context.vkCmdPipelineBarrier(commands, before, after, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void record_dispatch(const Context& context, VkCommandBuffer commands, VkPipelineLayout layout,
                     Grid grid, std::span<const std::byte> arguments) {
  if (!arguments.empty()) {
    context.vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                               static_cast<std::uint32_t>(arguments.size()), arguments.data());
  }
  context.vkCmdDispatch(commands, grid[0], grid[1], grid[2]);
}

}  // namespace rushlight::gpu::vulkan
