#include "core/call.h"

#include <gtest/gtest.h>

#include <string>
#include <thread>

#include "rushlight/rushlight.h"

namespace rushlight {
namespace {

/// Writes the calls of its lifetime as "name(inner calls)shape of the result".
class Recorder : public CallObserver {
 public:
  Recorder() { thread_modes.observer = this; }
  ~Recorder() override { thread_modes.observer = nullptr; }

  void enter(const Call& call) override {
    log += call.info.name + std::string("(");
    for (std::size_t i = 0; i < call.info.parameters.size(); ++i) {
      if (call.info.parameters[i].type != ParameterType::Int) continue;
      log += std::to_string(*static_cast<const std::int64_t*>(call.arguments[i])) + ' ';
    }
  }
  void leave(const Call& /*call*/, ArrayRef<const Tensor*> results) noexcept override {
    log += ')' + (results.empty() ? "threw" : to_string(results[0]->sizes()));
  }

  std::string log;
};

TEST(CallObserver, SeesNestedCallsArgumentsAndResults) {
  const Tensor x = zeros({2, 3});
  const Recorder recorder;
  x.mT();
  EXPECT_EQ(recorder.log, "mT(transpose(-2 -1 )[3, 2])[3, 2]");
}

TEST(CallObserver, SeesFailures) {
  const Tensor x = zeros({2, 3});
  const Recorder recorder;
  EXPECT_THROW(mm(x, x), ShapeError);
  EXPECT_EQ(recorder.log, "mm()threw");
  EXPECT_EQ(thread_modes.running_operator, nullptr);
}

TEST(ThreadModes, AreHiddenFromOtherThreads) {
  const Recorder recorder;
  set_default_device(kMeta);
  std::thread([] { EXPECT_TRUE(ones({1}).is_cpu()); }).join();
  set_default_device(kCPU);
  EXPECT_EQ(recorder.log, "");
}

}  // namespace
}  // namespace rushlight
