#include "gpu/vulkan/recording.h"

#include <tuple>

#include "gpu/vulkan/commands.h"
#include "gpu/vulkan/pipeline.h"

namespace rushlight::gpu::vulkan {
namespace {

class CommandList final : public RecordedWork {
 public:
  CommandList(const Context& context, Queues& queues, Device device,
              std::span<const Launch> launches)
      : queues_(queues),
        device_(device),
        buffer_(make_command_buffer(context, context.adapter().compute,
                                    VK_COMMAND_BUFFER_LEVEL_SECONDARY)) {
    VkCommandBuffer commands = buffer_.commands;
    const VkCommandBufferInheritanceInfo nothing{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                        .pInheritanceInfo = &nothing};
    check("vkBeginCommandBuffer", context.vkBeginCommandBuffer(commands, &info));
    const Kernel* previous = nullptr;
    for (const Launch& launch : launches) {
      if (previous != nullptr) record_barrier(context, commands, kKernel, kKernel);
      if (std::exchange(previous, launch.kernel) != launch.kernel) {
        context.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                  static_cast<const Pipeline*>(launch.kernel)->handle());
      }
      record_dispatch(context, commands, queues.layout(), launch.grid, launch.arguments);
    }
    check("vkEndCommandBuffer", context.vkEndCommandBuffer(commands));
  }
  CommandList(const CommandList&) = delete;
  CommandList& operator=(const CommandList&) = delete;
  ~CommandList() override {
    if (!queues_.drain()) std::ignore = buffer_.pool.release();
  }

  void replay() const override { queues_.of(current_stream(device_)).execute(buffer_.commands); }

 private:
  Queues& queues_;
  Device device_;
  CommandBuffer buffer_;
};

}  // namespace

std::unique_ptr<RecordedWork> make_command_list(const Context& context, Queues& queues,
                                                Device device, std::span<const Launch> launches) {
  queues.check_usable();
  return std::make_unique<CommandList>(context, queues, device, launches);
}

}  // namespace rushlight::gpu::vulkan
