#include "gpu/handle_pool.h"

#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <thread>

namespace rushlight::gpu {
namespace {

using Handle = std::unique_ptr<int>;

Handle make_handle() { return std::make_unique<int>(); }

TEST(HandlePool, GrowsOnlyForThreadsWhoseLeasesOverlap) {
  HandleCount count = 0;
  {
    HandlePool<Handle> pool(count, 5);
    for (int i = 0; i < 5; ++i) std::jthread([&] { pool.lease(make_handle); });
    EXPECT_EQ(count, 1);
    const auto first = pool.lease(make_handle);
    const auto second = pool.lease(make_handle);
    EXPECT_NE(*first, *second);
    EXPECT_EQ(count, 2);
  }
  EXPECT_EQ(count, 0);
}

TEST(HandlePool, ThreadsTakeTurnsWithinItsCapacity) {
  HandleCount count = 0;
  HandlePool<Handle> pool(count, 1);
  const auto work = [&] {
    for (int i = 0; i < 200; ++i) {
      const auto lease = pool.lease(make_handle);
      const int seen = **lease;
      std::this_thread::yield();
      **lease = seen + 1;
    }
  };
  {
    const std::array threads = {std::jthread(work), std::jthread(work), std::jthread(work)};
  }
  EXPECT_EQ(**pool.lease(make_handle), 600);
  EXPECT_EQ(count, 1);
}

TEST(HandlePool, LosesNothingToErrors) {
  HandleCount count = 0;
  HandlePool<Handle> pool(count, 1);
  EXPECT_THROW(pool.lease([]() -> Handle { throw std::runtime_error("making"); }),
               std::runtime_error);
  EXPECT_EQ(count, 0);
  const auto use_and_fail = [&] {
    const auto lease = pool.lease(make_handle);
    throw std::runtime_error("using");
  };
  for (int i = 0; i < 3; ++i) EXPECT_THROW(use_and_fail(), std::runtime_error);
  EXPECT_EQ(count, 1);
}

}  // namespace
}  // namespace rushlight::gpu
