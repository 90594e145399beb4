// Every request of some typical work fails in its turn.

#include "faults/workloads.h"

#include <utility>
#include <vector>

#include "faults/on_device.h"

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
  int sweep(const char* name, const Sweep& how) {
    const int failures = run(how, [&] { return GetParam().second.workload->make(device()); });
    RecordProperty(name + std::string(how.is_lasting ? "_lasting" : "_once"), failures);
    return failures;
  }
};

TEST_P(Faults, DoNoHarm) {
  const Choice choice = GetParam().second.choice;
  constexpr unsigned kAll = kHeap | kSegment | kCompilation | kThread;
  EXPECT_GT(
      sweep("first_use",
            {.device = device(), .kinds = kAll, .choice = Choice::EachPlace, .is_first_use = true}),
      0);
  for (const bool is_lasting : {false, true}) {
    EXPECT_GT(sweep("heap", {device(), kHeap, choice, is_lasting}), 0);
    sweep("block", {device(), kBlock, Choice::EachRequest, is_lasting});
    sweep("segment", {device(), kSegment, Choice::EachRequest, is_lasting});
    sweep("file", {device(), kFile, Choice::EachRequest, is_lasting});
  }
}

auto cases(Choice choice) {
  std::vector<std::pair<DeviceType, Case>> all;
  for (const DeviceType type : {kCPU, kCUDA, kVulkan}) {
    for (const Workload& workload : workloads()) {
      if (choice == Choice::EachRequest || type == kCPU || !workload.is_long)
        all.emplace_back(type, Case{&workload, choice});
    }
  }
  return testing::ValuesIn(all);
}

std::string name_of_case(const testing::TestParamInfo<Faults::ParamType>& info) {
  return std::string(to_string(info.param.first)) + '_' + info.param.second.workload->name;
}

INSTANTIATE_TEST_SUITE_P(, Faults, cases(Choice::EachPlace), name_of_case);
INSTANTIATE_TEST_SUITE_P(Sweep, Faults, cases(Choice::EachRequest), name_of_case);

}  // namespace
}  // namespace rushlight::faults
