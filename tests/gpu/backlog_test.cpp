// Launches that wait for kernels which are compiled side by side.

#include "core/backlog.h"

#include <gtest/gtest.h>

#include <functional>
#include <latch>
#include <string>
#include <thread>

#include "core/fail.h"
#include "gpu/background_loading.h"
#include "gpu/idle_runtime.h"
#include "rushlight/rushlight.h"

namespace rushlight::gpu {
namespace {

/// Compiles only once it is told to, and notes the letter that each launch has as its argument.
class SlowRuntime final : public IdleRuntime {
 public:
  SlowRuntime() : IdleRuntime(Dialect::Cuda) {}

  std::unique_ptr<Kernel> load(const KernelSource& source) override {
    may_compile.wait();
    if (source.text == "bad") fail<DeviceError>("refused");
    return std::make_unique<Kernel>();
  }
  void launch(const Kernel&, Grid, std::span<const std::byte> arguments, StreamId) override {
    letters += static_cast<char>(arguments[0]);
  }

  void queue(const Kernel& kernel, char letter) {
    launch_in_turn(*this, kernel, {1, 1, 1}, std::as_bytes(std::span(&letter, 1)), 0);
  }

  std::latch may_compile{1};
  std::string letters;
};

TEST(Backlog, AnotherThreadsLaunchComesAfterIt) {
  SlowRuntime runtime;
  const Kernel ready;
  const BacklogScope scope;
  const auto first = start_loading(runtime, kCUDA, {}), second = start_loading(runtime, kCUDA, {});
  runtime.queue(*second, 'a');
  runtime.queue(ready, 'b');
  runtime.queue(*first, 'c');
  EXPECT_EQ(runtime.letters, "");
  std::thread other([&] { runtime.queue(ready, 'd'); });
  runtime.may_compile.count_down();
  other.join();
  EXPECT_EQ(runtime.letters, "abcd");
  EXPECT_FALSE(has_backlog());
}

TEST(Backlog, ALaunchDuringAPauseRunsAtOnceAndInTurn) {
  SlowRuntime runtime;
  const BacklogScope scope;
  const auto first = start_loading(runtime, kCUDA, {});
  runtime.queue(*first, 'a');
  runtime.may_compile.count_down();
  {
    const BacklogPause pause;
    runtime.queue(*start_loading(runtime, kCUDA, {}), 'b');
    EXPECT_EQ(runtime.letters, "ab");
    EXPECT_FALSE(may_add_to_backlog());
  }
  EXPECT_TRUE(may_add_to_backlog());
}

TEST(Backlog, AFailureIsThrownUntilTheScopeEndsAndByLaterLaunches) {
  SlowRuntime runtime;
  std::unique_ptr<Kernel> bad;
  {
    const BacklogScope scope;
    bad = start_loading(runtime, kCUDA, {.text = "bad"});
    runtime.queue(*bad, 'a');
    runtime.may_compile.count_down();
    run_backlog();
    EXPECT_THROW(clear_backlog(), DeviceError);
    EXPECT_THROW(clear_backlog(), DeviceError);
  }
  EXPECT_FALSE(has_backlog());
  EXPECT_THROW(runtime.queue(*bad, 'b'), DeviceError);
  EXPECT_EQ(runtime.letters, "");
}

TEST(Backlog, IsClearedByWhatReachesTheDevice) {
  for (const Device device : available_devices()) {
    if (device.is_cpu()) continue;
    const Tensor x = ones({3}, device);
    const Tensor host = full({3}, 2.0);
    const std::function<void()> calls[] = {
        [&] { x.cpu(); }, [&] { x.copy_(host); }, [&] { synchronize(device); },
        [&] { Event().record(get_current_stream(device)); }, [&] { empty_cache(device); }};
    for (const auto& call : calls) {
      const BacklogScope scope;
      add_to_backlog({[] { return false; }, [] {}});
      // A segment of its own, which is idle again while its kernel has yet to be launched.
      x.copy_(full({9 << 18}, 5.0, x.options()).narrow(0, 0, 3));
      EXPECT_TRUE(has_backlog());
      call();
      EXPECT_FALSE(has_backlog());
    }
    EXPECT_EQ(x.sum().item<float>(), 15);
  }
}

}  // namespace
}  // namespace rushlight::gpu
