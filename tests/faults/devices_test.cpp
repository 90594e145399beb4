// Opening a device, running out of its memory, and losing it.

#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "faults/on_device.h"
#include "faults/sweep.h"
#include "gpu/census.h"
#include "rushlight/rushlight.h"

namespace rushlight::faults {
namespace {

using testing::ExitedWithCode;
using testing::IsSubstring;

constexpr std::int64_t kMiB = 1 << 20;

template <class Exception, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "no error";
}

auto from_request(int first) {
  return [first, count = 0](Request) mutable { return count++ >= first; };
}

/// Ends the child process of a death test, whose failures would otherwise go unseen.
[[noreturn]] void exit_with_verdict() {
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  std::exit(result.Failed() ? 1 : 0);
}

class Memory : public OnDevice<DeviceType> {
 protected:
  Tensor bytes(std::int64_t count) const {
    return empty({count}, TensorOptions(kByte).device(device()));
  }
  std::int64_t reserved() const { return memory_stats(device()).reserved_bytes; }
};

TEST_P(Memory, TheCacheIsEmptiedBeforeARequestFails) {
  empty_cache(device());
  const std::int64_t before = reserved();
  bytes(32 * kMiB);
  ASSERT_GE(reserved(), before + 32 * kMiB);
  const Injection while_cache_is_full(kSegment, [&](Request) { return reserved() > before; });
  const Tensor larger = bytes(40 * kMiB);
  EXPECT_LT(reserved(), before + 64 * kMiB);
}

TEST_P(Memory, TheErrorGivesTheSizes) {
  empty_cache(device());
  const Tensor held = bytes(20 * kMiB);
  const std::string expected = "wanted 50000000 bytes while tensors hold " +
                               std::to_string(memory_stats(device()).allocated_bytes) +
                               " of the device's " +
                               std::to_string(device_properties(device()).total_memory);
  {
    const Injection never(kSegment, from_request(0));
    EXPECT_PRED_FORMAT2(IsSubstring, expected,
                        error_of<OutOfMemoryError>([&] { bytes(50'000'000); }));
  }
  EXPECT_EQ(bytes(50'000'000).numel(), 50'000'000);
}

INSTANTIATE_TEST_SUITE_P(, Memory, testing::Values(kCPU, kCUDA, kVulkan), name_of);

class Gpu : public Memory {};

TEST_P(Gpu, TheCacheMakesWayForAKernel) {
  const Tensor x = tensor({0.0, 1.0}).to(device());
  bytes(32 * kMiB);
  const std::int64_t full = reserved();
  int refusals = 0;
  // The first request of a compilation is to the compiler, which needs no memory of the device.
  const Injection injection(kCompilation, [&, count = 0](Request) mutable {
    return count++ > 0 && reserved() >= full && ++refusals > 0;
  });
  EXPECT_EQ(x.heaviside(x).cpu().to_vector<float>(), std::vector<float>({0, 1}));
  EXPECT_EQ(refusals, 1);
}

struct FirstUse final : Work {
  explicit FirstUse(Device where) : device(where) {}
  void run() override { copy = tensor({3.0}).to(device).cpu(); }
  void check_result() override { EXPECT_EQ(copy.item<float>(), 3); }

  Device device;
  Tensor copy;
};

[[noreturn]] void open_with_faults(Device device, Sweep::Choice choice) {
  const Failures failures =
      run(first_use(device, choice), [&] { return std::make_unique<FirstUse>(device); });
  EXPECT_GT(failures.all, 2);
  exit_with_verdict();
}

TEST_P(Gpu, OpensAtALaterAttempt) {
  EXPECT_EXIT(open_with_faults(device(), Sweep::Choice::SomePlaces), ExitedWithCode(0), "");
}

/// Goes through launches, both kinds of copy, recorded work, and waits across streams.
[[noreturn]] void work_for_ever(Device device) {
  const Stream side(device);
  const Tensor host = ones({20'000});
  const auto flipped = compile([](const Tensor& x) { return x.flip(0).flip(0).flip(0); });
  const Tensor x = host.to(device);
  while (true) {
    side.wait_stream(get_current_stream(device));
    const StreamGuard guard(side);
    record_stream(x, side);
    const Tensor y = flipped(x) + pin_memory(host).to(device, std::nullopt, /*non_blocking=*/true);
    EXPECT_EQ(y.cpu().sum().item<float>(), 40'000);
  }
}

[[noreturn]] void lose_at(Device device, int request) {
  constexpr unsigned kPatienceSeconds = 300;
  alarm(kPatienceSeconds);
  static const Tensor kept_until_exit = ones({3}).to(device);
  const auto expect_lost = [](const auto& action) {
    EXPECT_PRED_FORMAT2(IsSubstring, "was lost", error_of<DeviceError>(action));
  };
  {
    const Injection loss(kDeviceWork, from_request(request));
    const auto work = [&] { expect_lost([&] { work_for_ever(device); }); };
    const std::jthread threads[] = {std::jthread(work), std::jthread(work), std::jthread(work)};
  }
  expect_lost([&] { kept_until_exit.cpu(); });
  expect_lost([&] { synchronize(device); });
  empty_cache(device);
  empty_cache(kCPU);
  EXPECT_EQ(ones({3}).sum().item<float>(), 3);
  exit_with_verdict();
}

TEST_P(Gpu, ItsLossIsAnErrorInEveryThreadAndTheProcessExits) {
  for (const int request : {0, 500})
    EXPECT_EXIT(lose_at(device(), request), ExitedWithCode(0), "") << request;
}

class SweepGpu : public Gpu {};

TEST_P(SweepGpu, OpensAtALaterAttempt) {
  EXPECT_EXIT(open_with_faults(device(), Sweep::Choice::EachPlace), ExitedWithCode(0), "");
}

TEST_P(SweepGpu, IsLostAtAnyMoment) {
  for (int request = 1; request < 400; request += 1 + request / 16)
    ASSERT_EXIT(lose_at(device(), request), ExitedWithCode(0), "") << request;
}

/// Two kernels meet a bad index, and then a request of the wait that reports it fails.
struct BadIndices final : Work {
  explicit BadIndices(Device device)
      : x(ones({5}).to(device)), bad(tensor({70}).to(device)), worse(tensor({80}).to(device)) {
    x.index_select(0, bad);
    x.index_select(0, worse);
  }

  void run() override {
    try {
      synchronize(x.device());
    } catch (const IndexError&) {  // NOLINT(bugprone-empty-catch): the wait is meant to raise it
    }
  }

  void check_result() override {
    EXPECT_EQ(error_of<IndexError>([&] { synchronize(x.device()); }), "no error");
    EXPECT_PRED_FORMAT2(IsSubstring, "index 80",
                        error_of<IndexError>([&] { x.index_select(0, worse).cpu(); }));
  }

  Tensor x;
  Tensor bad;
  Tensor worse;
};

TEST_P(Gpu, StillReportsBadValuesAfterAReportHasFailed) {
  for (const bool is_lasting : {false, true}) {
    const Sweep sweep{device(), kHeap, Sweep::Choice::EachRequest, is_lasting};
    EXPECT_GT(run(sweep, [&] { return std::make_unique<BadIndices>(device()); }).all, 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, Gpu, testing::Values(kCUDA, kVulkan), name_of);
INSTANTIATE_TEST_SUITE_P(, SweepGpu, testing::Values(kCUDA, kVulkan), name_of);

TEST(Census, ALackOfMemoryIsNotKeptAsALackOfDevices) {
  EXPECT_THROW(gpu::take_census([]() -> int { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_EQ(gpu::take_census([]() -> int { throw DeviceError("none"); }).problem, "none");
}

}  // namespace
}  // namespace rushlight::faults
