// Every request of some typical work fails in its turn.

#include "faults/workloads.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "faults/on_device.h"
#include "rushlight/creation.h"

namespace rushlight::faults {
namespace {

using Choice = Sweep::Choice;

struct Case {
  const Workload* workload;
  /// For requests to the heap, which are by far the most.
  Choice choice;
};

class Faults : public OnDevice<std::pair<DeviceType, Case>> {
 protected:
  Failures sweep(const char* name, const Sweep& how) {
    const Failures failures = run(how, [&] { return GetParam().second.workload->make(device()); });
    RecordProperty(name + std::string(how.is_lasting ? "_lasting" : "_once"), failures.all);
    return failures;
  }
};

TEST_P(Faults, DoNoHarm) {
  const Choice choice = GetParam().second.choice;
  // Opening a device has a test of its own, since each attempt can take a second.
  if (type() != kCPU) tensor({1}, device());
  const Place kernels = live_kernels;
  const Failures at_first =
      sweep("first_use", first_use(device(), std::max(choice, Choice::EachPlace)));
  ASSERT_GT(at_first.all, 0);
  RecordProperty("compilation_lasting", at_first.compilations);
  ASSERT_GE(at_first.compilations, live_kernels - kernels);
  for (const bool is_lasting : {false, true}) {
    EXPECT_GT(sweep("heap", {device(), kHeap, choice, is_lasting}).all, 0);
    sweep("block", {device(), kBlock, Choice::EachRequest, is_lasting});
    sweep("segment", {device(), kSegment, Choice::EachRequest, is_lasting});
    sweep("file", {device(), kFile, Choice::EachRequest, is_lasting});
  }
}

auto cases(bool is_exhaustive) {
  std::vector<std::pair<DeviceType, Case>> all;
  for (const DeviceType type : {kCPU, kCUDA, kVulkan}) {
    for (const Workload& workload : workloads()) {
      if (is_exhaustive || (type == kCPU && !workload.is_long)) {
        all.emplace_back(type, Case{&workload, Choice::EachRequest});
      } else if (type == kCPU || !workload.is_long) {
        all.emplace_back(type, Case{&workload, Choice::SomePlaces});
      }
    }
  }
  return testing::ValuesIn(all);
}

std::string name_of_case(const testing::TestParamInfo<Faults::ParamType>& info) {
  return std::string(to_string(info.param.first)) + '_' + info.param.second.workload->name;
}

INSTANTIATE_TEST_SUITE_P(, Faults, cases(/*is_exhaustive=*/false), name_of_case);
INSTANTIATE_TEST_SUITE_P(Sweep, Faults, cases(/*is_exhaustive=*/true), name_of_case);

}  // namespace
}  // namespace rushlight::faults
