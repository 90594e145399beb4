// What threads may do at once; see docs/reliability.md. These tests are meant for ThreadSanitizer.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <latch>
#include <sstream>
#include <thread>
#include <vector>

#include "rushlight/rushlight.h"

namespace rushlight {
namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 12;

/// Calls `work(thread, round)` in threads that start together.
void in_threads(const std::function<void(int, int)>& work, int rounds = kRounds) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      for (int round = 0; round < rounds; ++round) {
        EXPECT_NO_THROW(work(thread, round));
        std::this_thread::yield();
      }
    });
  }
}

bool is_all(const Tensor& tensor, double value) {
  return (tensor - value).abs().max().item<double>() < 1e-3;
}

class SharedByThreads : public testing::TestWithParam<DeviceType> {
 protected:
  void SetUp() override {
    if (!is_available(GetParam())) GTEST_SKIP() << unavailable_reason(GetParam());
  }

  static Tensor leaf(IntArrayRef sizes) { return ones(sizes, requires_grad().device(GetParam())); }
};

TEST_P(SharedByThreads, ATensorIsReadAndItsPartsAreWritten) {
  const Tensor source = ones({kThreads, 30'000}, GetParam());
  const Tensor target = zeros_like(source);
  in_threads([&](int thread, int) {
    target[thread].add_(source.sum(0));
    std::ostringstream text;
    text << source[thread];
  });
  EXPECT_TRUE(is_all(target, kThreads * kRounds));
}

TEST_P(SharedByThreads, PassesAddUpInALeafThroughItsView) {
  const Tensor weight = leaf({8, 4});
  const Tensor transposed = weight.t();
  in_threads([&](int, int) { (transposed * 2).sum().backward(); });
  EXPECT_TRUE(is_all(weight.grad(), 2 * kThreads * kRounds));
}

TEST_P(SharedByThreads, PassesRunThroughOneRetainedGraph) {
  const Tensor x = leaf({16});
  const Tensor loss = (x * x).sum();
  in_threads([&](int, int) { EXPECT_TRUE(is_all(autograd::grad({loss}, {x}, {}, true)[0], 2)); });
}

TEST_P(SharedByThreads, HooksAndGradientsComeAndGoDuringPasses) {
  const Tensor x = leaf({16});
  std::atomic<int> calls = 0;
  x.register_hook([&](const Tensor&) { ++calls; });
  in_threads([&](int thread, int) {
    const unsigned hook =
        x.register_hook([one = ones_like(x)](const Tensor& g) { return g * one; });
    x.sum().backward();
    x.remove_hook(hook);
    if (thread == 0) x.set_grad(Tensor());
  });
  EXPECT_EQ(calls, kThreads * kRounds);
}

TEST_P(SharedByThreads, AGeneratorGivesEachNumberOnce) {
  const Generator shared(GetParam(), 1);
  const auto draw = [](const Generator& generator) {
    return empty({64}, GetParam()).uniform_(0, 1, generator);
  };
  std::vector<Tensor> drawn(std::size_t{kThreads} * kRounds);
  in_threads([&](int thread, int round) { drawn[thread * kRounds + round] = draw(shared); });
  const Generator alone(GetParam(), 1);
  std::vector<Tensor> expected(drawn.size());
  for (Tensor& each : expected) each = draw(alone);
  EXPECT_TRUE(equal(cat(drawn).cpu().msort(), cat(expected).cpu().msort()));
}

TEST_P(SharedByThreads, PlansAreMadeAndFound) {
  in_threads([&](int thread, int round) {
    const std::int64_t length = 16 << ((thread + round) % 3);
    const Tensor x = ones({2, 2, length}, GetParam());
    EXPECT_TRUE(is_all(fft::irfft(fft::rfft(x)), 1));
    EXPECT_TRUE(is_all(avg_pool1d(x, {2}), 1));
  });
}

TEST_P(SharedByThreads, ACompiledFunctionIsDifferentiated) {
  const Tensor weight = leaf({16});
  const auto scaled = compile([&](const Tensor& x) { return (x * weight).sum(); });
  in_threads([&](int thread, int) { scaled(ones({1 + thread % 2, 16}, GetParam())).backward(); });
  EXPECT_TRUE(is_all(weight.grad(), 1.5 * kThreads * kRounds));
}

TEST_P(SharedByThreads, StreamsAndTheCacheAreUsedAndEmptied) {
  in_threads([&](int thread, int round) {
    const StreamGuard guard{Stream(GetParam())};
    const Tensor x = pin_memory(ones({5000 + round})).to(GetParam(), kFloat, true);
    record_stream(x, get_default_stream(GetParam()));
    EXPECT_TRUE(is_all(x + 1, 2));
    if (thread == 0) empty_cache(GetParam());
    EXPECT_GT(memory_stats(GetParam()).allocated_bytes, 0);
  });
}

INSTANTIATE_TEST_SUITE_P(Devices, SharedByThreads, testing::Values(kCPU, kCUDA, kVulkan),
                         [](const auto& row) { return std::string(to_string(row.param)); });

TEST(CountOfThreads, ChangesDuringWork) {
  const int before = get_num_threads();
  const Tensor a = eye(150) * 2;
  const Tensor large = ones({300'000});
  in_threads(
      [&](int thread, int round) {
        set_num_threads(1 + (thread + round) % 3);
        EXPECT_TRUE(is_all(matmul(linalg::inv(a), a).diagonal(), 1));
        EXPECT_EQ(large.sum().item<float>(), 300'000);
      },
      4);
  set_num_threads(before);
}

TEST(Fork, LeavesAGraphUsableThatOtherThreadsWereIn) {
  const Tensor weight = ones({400, 400}, requires_grad());
  const Tensor view = weight.t();
  std::atomic<bool> is_over = false;
  in_threads(
      [&](int thread, int) {
        while (thread != 0 && !is_over) view.sum().backward();
        for (int attempt = 0; thread == 0 && attempt < 10; ++attempt) {
          const pid_t child = fork();
          if (child == 0) {
            alarm(60);
            view.sum().backward();
            _exit(weight.grad().defined() ? 0 : 1);
          }
          int status = -1;
          waitpid(child, &status, 0);
          EXPECT_EQ(status, 0);
        }
        is_over = true;
      },
      1);
}

}  // namespace
}  // namespace rushlight
