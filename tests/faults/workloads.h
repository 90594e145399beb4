#pragma once

#include <memory>
#include <span>

#include "faults/sweep.h"

namespace rushlight::faults {

struct Workload {
  const char* name;
  std::unique_ptr<Work> (*make)(Device device);
  /// Whether it takes seconds to fail each request, even on the CPU.
  bool is_long = false;
};

std::span<const Workload> workloads();

}  // namespace rushlight::faults
