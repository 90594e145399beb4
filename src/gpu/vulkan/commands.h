#pragma once

// Filling command buffers.

#include <cstddef>
#include <span>

#include "gpu/runtime.h"
#include "gpu/vulkan/context.h"

namespace rushlight::gpu::vulkan {

inline constexpr VkPipelineStageFlags kKernel = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
inline constexpr VkPipelineStageFlags kCopy = VK_PIPELINE_STAGE_TRANSFER_BIT;
inline constexpr VkPipelineStageFlags kHost = VK_PIPELINE_STAGE_HOST_BIT;

/// A command buffer in a pool of its own, so that no other thread's use of a pool gets in its way.
struct CommandBuffer {
  Owned<VkCommandPool> pool;
  VkCommandBuffer commands = VK_NULL_HANDLE;
};

CommandBuffer make_command_buffer(const Context& context, const QueueFamily& family,
                                  VkCommandBufferLevel level);

void record_barrier(const Context& context, VkCommandBuffer commands, VkPipelineStageFlags before,
                    VkPipelineStageFlags after);

/// Of the pipeline that is bound. The arguments fit in the push constants.
void record_dispatch(const Context& context, VkCommandBuffer commands, VkPipelineLayout layout,
                     Grid grid, std::span<const std::byte> arguments);

}  // namespace rushlight::gpu::vulkan
