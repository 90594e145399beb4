#pragma once

#include <gtest/gtest.h>

#include <string>

#include "rushlight/devices.h"

namespace rushlight::faults {

/// A test on the first device of a type. `Param` is that type, or a pair that starts with it.
template <class Param>
class OnDevice : public testing::TestWithParam<Param> {
 protected:
  void SetUp() override {
    if (!is_available(type())) GTEST_SKIP() << unavailable_reason(type());
    // A forked child could use no GPU, so death tests start the program anew.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    set_num_threads(2);
  }

  DeviceType type() const {
    if constexpr (std::is_same_v<Param, DeviceType>) {
      return this->GetParam();
    } else {
      return this->GetParam().first;
    }
  }
  Device device() const { return type() == kCPU ? Device(kCPU) : Device(type(), 0); }
};

inline std::string name_of(const testing::TestParamInfo<DeviceType>& info) {
  return std::string(to_string(info.param));
}

}  // namespace rushlight::faults
