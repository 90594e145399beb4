#pragma once

// What the system says about this computer and the share of it that the process has.

#include <cstdint>
#include <optional>
#include <string>

namespace rushlight {

std::string processor_name();

/// In bytes: all that is installed, or the control group's limit if that is less.
std::int64_t usable_memory();

/// The cores in the affinity mask, or as many as the control group's quota pays for if fewer.
int usable_cores();

/// The tightest limits on a Linux control group and those above it, in either version of the
/// interface.
struct GroupLimits {
  std::optional<double> cores;
  std::optional<double> memory;
};

/// `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup.
GroupLimits read_group_limits(const std::string& membership, const std::string& mount);

}  // namespace rushlight
