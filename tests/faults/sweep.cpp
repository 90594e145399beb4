#include "faults/sweep.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <new>
#include <optional>
#include <system_error>
#include <unordered_set>

#include "core/backlog.h"
#include "core/modes.h"
#include "rushlight/rushlight.h"

namespace rushlight::faults {
namespace {

using MakeWork = std::function<std::unique_ptr<Work>()>;

constexpr std::array kMeasures = {"heap blocks",
                                  "heap bytes",
                                  "mapped bytes",
                                  "driver objects",
                                  "open files",
                                  "tensors' bytes on the host",
                                  "tensors' bytes on the device",
                                  "reserved bytes",
                                  "handles"};
using Census = std::array<std::int64_t, kMeasures.size()>;

Census take_census(Device device) {
  const std::int64_t files =
      std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  const MemoryStats stats = memory_stats(device);
  return {holdings.heap_blocks,
          holdings.heap_bytes,
          holdings.mapped_bytes,
          holdings.driver_objects,
          files,
          memory_stats(kCPU).allocated_bytes,
          stats.allocated_bytes,
          stats.reserved_bytes,
          stats.handles};
}

void empty_caches(Device device) {
  empty_cache(device);
  empty_cache(kCPU);
  // These end up as the thread's spare blocks, of which there are then as many as can be.
  std::array<Tensor, 32> tensors;
  for (Tensor& each : tensors) each = tensor({1}, kCPU);
}

bool is_fitting(const std::exception& error, unsigned kinds) {
  const auto is = [&]<class Type>(Type*, unsigned causes) {
    return (kinds & causes) != 0 && dynamic_cast<const Type*>(&error) != nullptr;
  };
  return is(static_cast<std::bad_alloc*>(nullptr), kHeap) ||
         is(static_cast<OutOfMemoryError*>(nullptr), kHeap | kBlock | kSegment | kCompilation) ||
         is(static_cast<DeviceError*>(nullptr), kCompilation) ||
         is(static_cast<FileError*>(nullptr), kFile) ||
         is(static_cast<std::system_error*>(nullptr), kThread);
}

void check_thread(Device device) {
  empty({0});  // A profile that was not stopped leaves the thread at its next call.
  EXPECT_TRUE(thread_modes.grad_enabled);
  EXPECT_FALSE(thread_modes.is_recording);
  EXPECT_EQ(thread_modes.running_operator, nullptr);
  EXPECT_EQ(thread_modes.observer, nullptr);
  EXPECT_EQ(thread_modes.trace_hook, nullptr);
  EXPECT_EQ(thread_modes.placer, nullptr);
  EXPECT_EQ(current_stream(device), 0);
  EXPECT_FALSE(has_backlog() || may_add_to_backlog());
}

struct NumberedRequest : Request {
  int number;
};
using Chooser = std::function<bool(const NumberedRequest&)>;

/// Returns the first request that `is_chosen`, which fails.
std::optional<NumberedRequest> run_once(const Sweep& sweep, const MakeWork& make_work,
                                        const Chooser& is_chosen) {
  const std::unique_ptr<Work> work = make_work();
  if ((sweep.kinds & kSegment) != 0 && !sweep.is_first_use) empty_caches(sweep.device);
  int requests = 0;
  std::optional<NumberedRequest> failed;
  const auto choose = [&](Request request) {
    if (failed) return sweep.is_lasting && (request.kind != kHeap || failed->kind == kHeap);
    const NumberedRequest numbered{request, requests++};
    if (is_chosen(numbered)) failed = numbered;
    return failed.has_value();
  };
  try {
    const Injection injection(sweep.kinds, choose);
    work->run();
  } catch (const std::exception& error) {
    SCOPED_TRACE(testing::Message()
                 << "request " << (failed ? failed->number : -1) << ": " << error.what());
    EXPECT_TRUE(failed && is_fitting(error, sweep.kinds));
    check_thread(sweep.device);
    work->check_remains();
    if (sweep.is_first_use) return failed;
    work->run();
  }
  SCOPED_TRACE(testing::Message() << "request " << (failed ? failed->number : -1));
  check_thread(sweep.device);
  work->check_result();
  return failed;
}

/// A cache or a thread's workspace stops growing. A leak does not.
void check_for_leak(const Sweep& sweep, const MakeWork& make_work, int request,
                    const Chooser& is_same) {
  constexpr int kRepeats = 6;
  empty_caches(sweep.device);
  Census before = take_census(sweep.device);
  Census growth = {};
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    run_once(sweep, make_work, is_same);
    empty_caches(sweep.device);
    const Census after = take_census(sweep.device);
    std::ranges::transform(after, std::exchange(before, after), growth.begin(), std::minus());
    if (std::ranges::max(growth) <= 0) return;
  }
  for (std::size_t i = 0; i < growth.size(); ++i)
    EXPECT_LE(growth[i], 0) << kMeasures[i] << " leak when request " << request << " fails";
}

}  // namespace

Failures run(const Sweep& sweep, const MakeWork& make_work) {
  SCOPED_TRACE(testing::Message() << "kinds " << sweep.kinds
                                  << (sweep.is_lasting ? ", lasting" : ""));
  std::unordered_set<Place> places;
  Failures failures;
  const auto is_chosen = [&](const NumberedRequest& request) {
    if (sweep.choice == Sweep::Choice::EachRequest) return request.number == failures.all;
    if (!places.insert(request.place).second) return false;
    return sweep.choice == Sweep::Choice::EachPlace || request.kind != kHeap ||
           places.size() % 10 == 1;
  };
  for (; !testing::Test::HasFailure(); ++failures.all) {
    const Census before = take_census(sweep.device);
    const auto failed = run_once(sweep, make_work, is_chosen);
    if (!failed) break;
    failures.compilations += failed->kind == kCompilation ? 1 : 0;
    if (sweep.is_first_use && failed->kind == kHeap) continue;
    // What a first use has put in caches is not asked for again, so its requests change their
    // numbers or do not recur. Then the next new one must stop it from filling the rest.
    const auto is_same = [&](const NumberedRequest& request) {
      if (!sweep.is_first_use) return request.number == failed->number;
      return request.place == failed->place ||
             (request.kind != kHeap && !places.contains(request.place));
    };
    if (take_census(sweep.device) != before)
      check_for_leak(sweep, make_work, failed->number, is_same);
  }
  return failures;
}

Sweep first_use(Device device, Sweep::Choice choice) {
  return {.device = device,
          .kinds = kHeap | kSegment | kCompilation | kThread,
          .choice = choice,
          .is_lasting = true,
          .is_first_use = true};
}

}  // namespace rushlight::faults
