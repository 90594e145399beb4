// That the validation layer finds faults, and the barriers whose need it cannot see.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/function_ref.h"
#include "gpu/vulkan/instance.h"
#include "gpu/vulkan/pipeline.h"
#include "gpu/vulkan/queues.h"
#include "gpu/vulkan/recording.h"
#include "rushlight/error.h"

namespace rushlight::gpu::vulkan {
namespace {

class VulkanValidation : public testing::Test {
 protected:
  void SetUp() override {
    if (instance().adapters.empty()) GTEST_SKIP() << instance().census.problem;
    if (environment("RUSHLIGHT_VULKAN_VALIDATE") != "1") GTEST_SKIP() << "validation is off";
  }

  /// The fault must be printed with the words that the test runners look for, and raised once.
  static void expect_reported(const char* name, FunctionRef<void()> fault) {
    testing::internal::CaptureStderr();
    fault();
    const std::string printed = testing::internal::GetCapturedStderr();
    EXPECT_TRUE(printed.starts_with("Vulkan validation:")) << printed;
    try {
      raise_validation_messages();
      ADD_FAILURE() << "nothing was raised";
    } catch (const DeviceError& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, name, error.what());
    }
    EXPECT_NO_THROW(raise_validation_messages());
  }
};

TEST_F(VulkanValidation, ReportsAnInvalidCall) {
  const Context context(instance().adapters[0]);
  VkBufferCreateInfo without_usage{};
  without_usage.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO;
  without_usage.size = 4;
  expect_reported("VUID-VkBufferCreateInfo-", [&] {
    context.create("vkCreateBuffer", context.vkCreateBuffer, context.vkDestroyBuffer,
                   without_usage);
  });
}

TEST_F(VulkanValidation, ReportsAMissingBarrierBetweenCopies) {
  const Context context(instance().adapters[0]);
  const Buffer buffer(context, 16, Placement::Device);
  const CommandBuffer batch =
      make_command_buffer(context, context.adapter().compute, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  VkCommandBufferBeginInfo info{};
  info.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO;
  check("vkBeginCommandBuffer", context.vkBeginCommandBuffer(batch.commands, &info));
  const auto copy_to_next_word = [&](std::size_t word) {
    const auto [handle, offset] = buffer.at(4 * word);
    const VkBufferCopy region{.srcOffset = offset, .dstOffset = offset + 4, .size = 4};
    context.vkCmdCopyBuffer(batch.commands, handle, handle, 1, &region);
  };

  copy_to_next_word(0);
  record_barrier(context, batch.commands, kCopy, kCopy);
  copy_to_next_word(1);
  EXPECT_NO_THROW(raise_validation_messages());
  expect_reported("SYNC-HAZARD-READ-AFTER-WRITE", [&] { copy_to_next_word(2); });
}

/// Stands in for the driver's commands, and checks that each has a barrier from the one before it.
/// Kernels reach memory by address, so the layer does not know that they conflict.
class BarrierAudit {
 public:
  static void install(Context& context) {
    commands = 0;
    last_ = {};
    context.vkCmdBindPipeline = [](auto...) {};
    context.vkCmdDispatch = [](auto...) { run(kKernelAccess); };
    context.vkCmdExecuteCommands = [](auto...) { run(kKernelAccess); };
    context.vkCmdCopyBuffer = [](auto...) { run(kCopyAccess); };
    context.vkCmdPipelineBarrier = [](VkCommandBuffer, VkPipelineStageFlags before,
                                      VkPipelineStageFlags after, VkDependencyFlags,
                                      std::uint32_t count, const VkMemoryBarrier* barrier,
                                      auto...) {
      const std::lock_guard lock(mutex_);
      if (count != 1 || (before & last_.stage) == 0 || (barrier->srcAccessMask & last_.write) == 0)
        return;
      cleared_.emplace_back(after, barrier->dstAccessMask);
    };
  }

  /// Ends a sequence of commands. Returns whether the host may read what the last one wrote.
  static bool finish() {
    const std::lock_guard lock(mutex_);
    const bool visible = is_cleared({kHost, VK_ACCESS_HOST_READ_BIT, 0});
    last_ = {};
    return visible;
  }

  static inline int commands = 0;

 private:
  struct Access {
    VkPipelineStageFlags stage;
    VkAccessFlags read;
    VkAccessFlags write;
  };
  static constexpr Access kKernelAccess{kKernel, VK_ACCESS_SHADER_READ_BIT,
                                        VK_ACCESS_SHADER_WRITE_BIT};
  static constexpr Access kCopyAccess{kCopy, VK_ACCESS_TRANSFER_READ_BIT,
                                      VK_ACCESS_TRANSFER_WRITE_BIT};

  static bool is_cleared(Access next) {
    return std::ranges::any_of(cleared_, [&](const auto& scope) {
      return (scope.first & next.stage) != 0 && (~scope.second & (next.read | next.write)) == 0;
    });
  }

  static void run(Access next) {
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(last_.stage == 0 || is_cleared(next)) << "before command " << commands;
    ++commands;
    last_ = next;
    cleared_.clear();
  }

  /// The queue's own thread may end a batch.
  static inline std::mutex mutex_;
  static inline Access last_;
  /// The stages and accesses that may follow the last command.
  static inline std::vector<std::pair<VkPipelineStageFlags, VkAccessFlags>> cleared_;
};

TEST(VulkanBarriers, SeparateEveryTwoCommandsAndPrecedeTheHost) {
  if (instance().adapters.empty()) GTEST_SKIP() << instance().census.problem;
  Context context(instance().adapters[0]);
  BarrierAudit::install(context);
  const Buffer buffer(context, 8, Placement::Device);
  Queues queues(context, instance().fork_guard);
  const Pipeline kernel(queues, nullptr);
  const std::vector<Launch> launches(3, {&kernel, {1, 1, 1}, {}});
  const auto recorded = make_command_list(context, queues, Device(kVulkan, 0), launches);
  BarrierAudit::finish();

  Queue& queue = queues.of(0);
  const std::array<std::function<void()>, 4> kinds = {
      [&] { queue.dispatch(kernel.handle(), {1, 1, 1}, {}); },
      [&] { recorded->replay(); },
      [&] { queue.write(buffer.at(0), std::array<std::byte, 4>()); },
      [&] { queue.copy(buffer.at(4), buffer.at(0), 4); },
  };
  for (const auto& first : kinds) {
    for (const auto& second : kinds) {
      first();
      second();
      queue.wait_for_all();
      EXPECT_TRUE(BarrierAudit::finish());
    }
  }
  EXPECT_EQ(BarrierAudit::commands, 3 + 2 * 16);
}

}  // namespace
}  // namespace rushlight::gpu::vulkan
