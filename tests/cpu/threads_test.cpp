#include "cpu/threads.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "rushlight/error.h"

namespace rushlight::cpu {
namespace {

constexpr int kThreads = 4;

class Threads : public testing::Test {
  void SetUp() override { set_thread_count(kThreads); }
  void TearDown() override { set_thread_count(before_); }

  int before_ = thread_count();
};

bool covers_once(std::int64_t count, std::int64_t grain) {
  std::vector<std::atomic<int>> visits(count);
  parallel_for(count, grain, [&](std::int64_t begin, std::int64_t end) {
    EXPECT_EQ(begin % grain, 0);
    for (std::int64_t i = begin; i < end; ++i) ++visits.at(i);
  });
  return std::ranges::all_of(visits, [](int visited) { return visited == 1; });
}

/// Returns only if every thread takes part.
void meet_in_all_threads(FunctionRef<void()> then) {
  std::latch everyone(kThreads);
  parallel_for(kThreads, 1, [&](std::int64_t, std::int64_t) {
    everyone.arrive_and_wait();
    then();
  });
}

TEST_F(Threads, CoverTheRangeOnce) {
  for (const std::int64_t count : {0, 1, 2, 63, 64, 1001, 100'003}) {
    for (const std::int64_t grain : {1, 7, 32, 5000}) EXPECT_TRUE(covers_once(count, grain));
  }
}

TEST_F(Threads, StartOnTheSameSharesEachTime) {
  const auto owners = [] {
    std::vector<std::thread::id> seen(kThreads);
    std::latch everyone(kThreads);
    parallel_for(kThreads, 1, [&](std::int64_t begin, std::int64_t) {
      seen[begin] = std::this_thread::get_id();
      everyone.arrive_and_wait();
    });
    return seen;
  };
  const std::vector<std::thread::id> first = owners();
  for (int i = 0; i < 20; ++i) EXPECT_EQ(owners(), first);
}

TEST_F(Threads, StayOutOfSmallCalls) {
  std::atomic<int> calls = 0;
  parallel_for(199, 100, [&](std::int64_t, std::int64_t) { ++calls; });
  EXPECT_EQ(calls, 1);
}

TEST_F(Threads, KeepToTheCountThatIsSet) {
  meet_in_all_threads([] {});
  set_thread_count(2);
  std::vector<std::thread::id> seen(64);
  parallel_for(64, 1, [&](std::int64_t begin, std::int64_t end) {
    std::fill(seen.begin() + begin, seen.begin() + end, std::this_thread::get_id());
    std::this_thread::yield();
  });
  std::ranges::sort(seen);
  EXPECT_LE(std::unique(seen.begin(), seen.end()) - seen.begin(), 2);
  EXPECT_THROW(set_thread_count(0), Error);
}

TEST_F(Threads, CarryAWorkersExceptionBack) {
  const std::thread::id caller = std::this_thread::get_id();
  const auto fail_in_workers = [&] {
    if (std::this_thread::get_id() != caller) throw ValueError("from a worker");
  };
  EXPECT_THROW(meet_in_all_threads(fail_in_workers), ValueError);
  EXPECT_TRUE(covers_once(1000, 1));
}

TEST_F(Threads, AllowNestedCalls) {
  meet_in_all_threads([] { EXPECT_TRUE(covers_once(1000, 1)); });
}

TEST_F(Threads, AllowConcurrentCallers) {
  std::vector<std::jthread> callers(6);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int i = 0; i < 300; ++i) EXPECT_TRUE(covers_once(100, 3));
    });
  }
}

TEST_F(Threads, StartAgainAfterFork) {
  meet_in_all_threads([] {});
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet_in_all_threads([] {});
    _exit(0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace rushlight::cpu
