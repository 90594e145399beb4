#include "core/fork.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <latch>
#include <thread>

#include "rushlight/generator.h"

namespace rushlight {
namespace {

/// Has no memory, and is slow to say so the first time.
class SlowSource : public InheritableSource {
 public:
  std::byte* acquire(std::size_t /*bytes*/) override {
    if (!asked.try_wait()) {
      asked.count_down();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    return nullptr;
  }
  void release(std::byte* /*segment*/, std::size_t /*bytes*/) noexcept override {}

  std::latch asked{1};
};

TEST(Fork, LeavesAnAllocatorUsableThatAnotherThreadWasIn) {
  SlowSource source;
  CachingAllocator allocator(source, 0);
  const std::jthread other([&] { allocator.allocate(1, 0); });
  source.asked.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    allocator.allocate(1, 0);
    _exit(0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(Fork, LeavesAGeneratorUsableThatAnotherThreadWasIn) {
  const Generator generator;
  generator.set_current_seed(1);
  const std::jthread other([&](const std::stop_token& token) {
    while (!token.stop_requested()) generator.set_current_seed(1);
  });
  for (int attempt = 0; attempt < 20; ++attempt) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(generator.current_seed() == 1 ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace rushlight
