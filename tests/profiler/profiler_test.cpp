// The profiler's C++ spelling, and its place among a thread's observers. The rest is tested from
// Python.

#include "rushlight/profiler.h"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <thread>

#include "core/call.h"
#include "rushlight/elementwise.h"
#include "rushlight/rushlight.h"
#include "scratch_file.h"

namespace rushlight::profiler {
namespace {

/// Stands for a tracer: it passes calls on, and puts back the observer that it found.
class Counter : public CallObserver {
 public:
  ~Counter() override { thread_modes.observer = outer_; }

  void enter(const Call& call) override {
    ++entered;
    if (outer_ != nullptr) outer_->enter(call);
  }
  void leave(const Call& call, ArrayRef<const Tensor*> results) noexcept override {
    ++left;
    if (outer_ != nullptr) outer_->leave(call, results);
  }

  int entered = 0;
  int left = 0;

 private:
  CallObserver* outer_ = std::exchange(thread_modes.observer, this);
};

TEST(Profile, ShowsAUsersFunctionAsOnePieceOfWork) {
  const auto cube = elementwise("my.cube", [](auto x) { return x * x * x; });
  for (const Device device : available_devices()) {
    const Tensor x = ones({5}, device);
    Profile profile({.record_shapes = true, .profile_memory = true});
    {
      const RecordFunction block("block");
      cube(x);
    }
    const Report report = profile.stop();
    ASSERT_EQ(report.calls.size(), 2);
    const Entry& call = report.calls[1];
    EXPECT_EQ(call.name, "my.cube");
    EXPECT_EQ(call.parent, 0);
    EXPECT_EQ(call.cpu_memory_usage + call.device_memory_usage, 20);
    EXPECT_EQ(report.device_work.size(), device.is_cpu() ? 0 : 1);
    EXPECT_NE(table(key_averages(report.calls, true)).find("[[5]]"), std::string::npos);

    const ScratchFile file("trace.json");
    export_chrome_trace(report, file.path);
    std::ifstream stream(file.path);
    EXPECT_EQ(std::string(std::istreambuf_iterator<char>(stream), {}), chrome_trace(report));
  }
}

TEST(Profile, KeepsAnEarlierObserverInformed) {
  const Tensor x = ones({1});
  const Counter counter;
  Profile profile;
  x.neg_();
  EXPECT_EQ(profile.stop().calls.size(), 1);
  EXPECT_EQ(thread_modes.observer, &counter);
  EXPECT_EQ(std::pair(counter.entered, counter.left), std::pair(1, 1));
}

TEST(Profile, MayStopAndStartBeneathALaterObserver) {
  const Tensor x = ones({1});
  Profile first;
  {
    const Counter counter;
    x.neg_();
    EXPECT_EQ(first.stop().calls.size(), 1);
    Profile second;
    x.neg_();
    EXPECT_EQ(second.stop().calls.size(), 1);
    EXPECT_EQ(counter.left, 2);
  }
  x.neg_();
  EXPECT_EQ(thread_modes.observer, nullptr);
}

TEST(Profile, StopsOnceAndNotInOtherThreads) {
  Profile profile;
  std::thread([&] { EXPECT_THROW(profile.stop(), Error); }).join();
  EXPECT_TRUE(profile.stop().calls.empty());
  EXPECT_THROW(profile.stop(), Error);
}

}  // namespace
}  // namespace rushlight::profiler
