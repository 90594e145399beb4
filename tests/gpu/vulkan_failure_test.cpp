// Failures that a healthy driver never shows, put into a device of the test's own.

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <thread>

#include "gpu/vulkan/instance.h"
#include "gpu/vulkan/queue.h"
#include "rushlight/error.h"

namespace rushlight::gpu::vulkan {
namespace {

template <class... Args>
VKAPI_ATTR VkResult VKAPI_CALL lose_device(Args... /*arguments*/) {
  return VK_ERROR_DEVICE_LOST;
}

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "no error";
}

class VulkanFailure : public testing::Test {
 protected:
  void SetUp() override {
    if (instance().adapters.empty()) GTEST_SKIP() << instance().census.problem;
  }

  /// Queues writes, and perhaps waits, until that fails; every later call must fail likewise.
  static void expect_lost(const Context& context, bool waiting) {
    const Buffer buffer(context, 4, Placement::Device);
    Queue queue(context, instance().fork_guard, context.adapter().compute, 0);
    const auto work = [&] {
      while (true) {
        queue.write(buffer.at(0), std::array<std::byte, 4>());
        if (waiting) queue.wait_for_all();
      }
    };
    const auto check = [&] { EXPECT_PRED_FORMAT2(testing::IsSubstring, "lost", error_of(work)); };
    {
      const std::array threads = {std::jthread(check), std::jthread(check)};
    }
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "lost", error_of([&] { queue.wait_for_all(); }));
    EXPECT_TRUE(queue.drain()) << "its memory can still be freed";
  }
};

TEST_F(VulkanFailure, ALostDeviceIsAnErrorInEveryThread) {
  for (const bool waiting : {false, true}) {
    Context refusing(instance().adapters[0]);
    refusing.vkQueueSubmit = lose_device;
    expect_lost(refusing, waiting);

    // This one takes work, never finishes it, and says so only to those who sleep.
    Context silent(instance().adapters[0]);
    silent.vkQueueSubmit = [](VkQueue, std::uint32_t, const VkSubmitInfo*, VkFence) {
      return VK_SUCCESS;
    };
    silent.vkWaitSemaphores = lose_device;
    expect_lost(silent, waiting);
  }
}

}  // namespace
}  // namespace rushlight::gpu::vulkan
