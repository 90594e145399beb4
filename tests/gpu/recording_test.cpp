// `Backend::record` on each GPU.

#include <gtest/gtest.h>

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "core/backend.h"
#include "core/recorded_work.h"
#include "core/trace_hook.h"
#include "rushlight/rushlight.h"

namespace rushlight {
namespace {

/// Keeps all that recorded work refers to.
class Keeper final : public Placer {
 public:
  std::unique_ptr<RecordedWork> record(Device device, FunctionRef<void()> work) {
    const Watching watching;
    thread_modes.placer = this;
    const std::unique_ptr<Placer*, void (*)(Placer**)> reset(&thread_modes.placer,
                                                             [](Placer** set) { *set = nullptr; });
    return backend_for(device).record(work);
  }

  std::byte* place(Device device, std::int64_t bytes) override {
    if (device.is_cpu()) return nullptr;
    thread_modes.placer = nullptr;
    memory_.push_back(empty({bytes}, TensorOptions(device).dtype(kUInt8)));
    thread_modes.placer = this;
    return static_cast<std::byte*>(memory_.back().data_ptr());
  }
  void keep(std::shared_ptr<void> owner) override { owners.push_back(std::move(owner)); }

  std::vector<std::shared_ptr<void>> owners;

 private:
  std::vector<Tensor> memory_;
};

class RecordingTest : public testing::TestWithParam<DeviceType> {
 protected:
  void SetUp() override {
    if (!is_available(GetParam())) GTEST_SKIP() << unavailable_reason(GetParam());
  }

  static Device device() { return {GetParam(), 0}; }
  static Tensor filled(double value, IntArrayRef sizes = {5}) {
    return full(sizes, value, TensorOptions(device()));
  }
  std::unique_ptr<RecordedWork> record(FunctionRef<void()> work) {
    return keeper.record(device(), work);
  }

  /// Replays `function` on other values than it was recorded with, and compares with the CPU.
  void expect_replays(FunctionRef<Tensor(const Tensor&)> function, IntArrayRef sizes,
                      ScalarType dtype = kFloat, double tolerance = 1e-4) {
    const Tensor input = zeros(sizes, TensorOptions(device()).dtype(dtype));
    function(input);
    Tensor output;
    const auto work = record([&] { output = function(input); });
    const Tensor values = randn(sizes).to(dtype);
    input.copy_(values);
    work->replay();
    const Tensor wanted = function(values.to(kFloat));
    EXPECT_LE((output.cpu() - wanted).abs().max().item<double>(),
              tolerance * wanted.abs().max().item<double>());
  }

  Keeper keeper;
};

TEST_P(RecordingTest, RunsNothingUntilReplayedAndThenKeepsTheOrder) {
  for (const int steps : {0, 1, 3}) {
    const Tensor x = filled(0);
    const auto work = record([&] {
      for (int i = 0; i < steps; ++i) x.mul_(2).add_(1);
    });
    EXPECT_EQ(x.max().item<float>(), 0);
    work->replay();
    x.add_(1);
    work->replay();
    EXPECT_EQ(x.min().item<float>(), steps == 0 ? 1 : (1 << 2 * steps) + (1 << steps) - 1);
  }
}

TEST_P(RecordingTest, MayBeQueuedManyTimesAndDestroyedMeanwhile) {
  const Tensor x = filled(0, {40000});
  auto work = record([&] { x.add_(1).add_(2).sub_(2); });
  for (int i = 0; i < 300; ++i) work->replay();
  work.reset();
  EXPECT_EQ(x.min().item<float>(), 300);
}

TEST_P(RecordingTest, RefusesWaitsAndTransfersAndLeavesNoTrace) {
  const Tensor x = filled(1);
  const Tensor host = zeros({5});
  const Tensor matrix = eye(3, TensorOptions(device()));
  const auto inner = record([&] { x.add_(1); });
  const auto expect_refused = [&](FunctionRef<void()> rest) {
    const auto work = [&] {
      x.add_(1);
      rest();
    };
    EXPECT_THROW(record(work), NotRecordable);
    EXPECT_EQ(x.sum().item<float>(), 5);
  };
  expect_refused([&] { x.cpu(); });
  expect_refused([&] { x.copy_(host); });
  expect_refused([&] { x.nonzero(); });
  expect_refused([&] { synchronize(device()); });
  expect_refused([&] { linalg::cholesky(matrix); });
  expect_refused([&] { inner->replay(); });
  expect_refused([&] { backend_for(device()).record([] {}); });
  EXPECT_THROW(record([&] { x.add_(matrix); }), Error);
}

TEST_P(RecordingTest, OtherThreadsWorkAndWaitMeanwhile) {
  const Tensor a = filled(1, {64, 64});
  const Tensor out = matmul(a, a).zero_();
  std::atomic<bool> done = false;
  std::thread other([&] {
    do {
      EXPECT_EQ(matmul(a, a).max().item<float>(), 64);
      synchronize(device());
    } while (!done);
  });
  const auto work = record([&] {
    for (int i = 0; i < 20; ++i) out.addmm_(a, a);
    std::thread([&] { EXPECT_EQ(out.max().item<float>(), 0); }).join();
  });
  done = true;
  other.join();
  work->replay();
  EXPECT_EQ(out.min().item<float>(), 20 * 64);
}

TEST_P(RecordingTest, ReplaysFromSeveralThreads) {
  const Tensor x = filled(0);
  const auto work = record([&] { x.add_(3).sub_(1).sub_(1); });
  const auto replay_often = [&] {
    for (int i = 0; i < 50; ++i) work->replay();
  };
  std::thread other(replay_often);
  replay_often();
  other.join();
  EXPECT_EQ(x.min().item<float>(), 100);
}

TEST_P(RecordingTest, ProductsInTwoStreamsShareNoWorkspaceAtOnce) {
  // cuBLAS cuts so long an inner dimension into parts, whose sums go to its workspace.
  const std::int64_t inner = GetParam() == kCUDA ? 1 << 17 : 256;
  std::vector<Tensor> factors, sums;
  std::vector<std::unique_ptr<RecordedWork>> works;
  for (const double value : {1, 2}) {
    const Tensor a = factors.emplace_back(filled(value, {40, inner}));
    const Tensor sum = sums.emplace_back(matmul(a, a.t()).zero_());
    works.push_back(record([&] { sum.addmm_(a, a.t()); }));
  }
  synchronize(device());
  const Stream streams[] = {Stream(device()), Stream(device())};
  for (int i = 0; i < 20; ++i) {
    const StreamGuard guard(streams[i % 2]);
    works[i % 2]->replay();
  }
  synchronize(device());
  EXPECT_TRUE(sums[0].equal(filled(10.0 * inner, {40, 40})));
  EXPECT_TRUE(sums[1].equal(filled(40.0 * inner, {40, 40})));
}

TEST_P(RecordingTest, KeepsLongArgumentLists) {
  const auto joined = [](const Tensor& x) {
    return cat(x.flip(0).unbind(0)).view({2, 3, 2, 5, 2, 3}).permute({5, 3, 1, 4, 2, 0}).cumsum(1);
  };
  expect_replays(joined, {120, 3});
}

TEST_P(RecordingTest, RecordsProductsAndConvolutions) {
  expect_replays([](const Tensor& x) { return matmul(x, x.t()).relu().mv(x.sum(1)); }, {70, 2000});
  const auto solve = [](const Tensor& x) {
    return linalg::solve_triangular(x / 200 + eye(130, x.options()), x.narrow(1, 0, 3), true);
  };
  expect_replays(solve, {130, 130});
  // On CUDA, this is large enough for cuDNN.
  const std::int64_t side = GetParam() == kCUDA ? 64 : 8;
  const auto convolve = [](const Tensor& x) {
    return conv2d(x, x.narrow(2, 0, 3).narrow(3, 0, 3));
  };
  expect_replays(convolve, {side / 2, 16, side, side}, kHalf, 2e-3);
}

TEST_P(RecordingTest, HandsItsPlansToThePlacer) {
  expect_replays([](const Tensor& x) { return fft::rfft(x); }, {3, 1000});
  EXPECT_FALSE(keeper.owners.empty());
}

TEST_P(RecordingTest, RecordsTheTableOfAnOptimisersStep) {
  const Tensor parameter = filled(10).requires_grad_();
  parameter.set_grad(filled(1));
  optim::SGD optimizer({parameter}, optim::SGDOptions(2));
  const auto work = record([&] { optimizer.step(); });
  for (int i = 0; i < 3; ++i) work->replay();
  EXPECT_EQ(parameter.max().item<float>(), 4);
}

TEST_P(RecordingTest, ReportsTheFaultsOfEachReplay) {
  const Tensor x = filled(7);
  const Tensor index = zeros({1}, TensorOptions(device()).dtype(kLong));
  Tensor picked;
  const auto work = record([&] { picked = (x + 1).index_select(0, index) + 1; });
  for (int round = 0; round < 2; ++round) {
    index.fill_(5);
    work->replay();
    EXPECT_THROW(synchronize(device()), IndexError);
    index.fill_(4);
    work->replay();
    EXPECT_EQ(picked.item<float>(), 9);
  }
}

INSTANTIATE_TEST_SUITE_P(Gpu, RecordingTest, testing::Values(kCUDA, kVulkan),
                         [](const auto& row) { return std::string(to_string(row.param)); });

}  // namespace
}  // namespace rushlight
