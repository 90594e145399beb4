#include "core/fork.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <latch>
#include <thread>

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

}  // namespace
}  // namespace rushlight
