#include "core/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>
#include <vector>

#include "core/fork_delay.h"

namespace rushlight {
namespace {

/// The number at a place in a file, or zero if it is missing or a word such as "max".
double read_number(const std::string& path, int place = 0) {
  std::ifstream file(path);
  double number = 0;
  for (int i = 0; i <= place; ++i) file >> number;
  return file ? number : 0;
}

void tighten(std::optional<double>& limit, double amount, double unit = 1) {
  if (amount > 0 && unit > 0) limit = std::min(limit.value_or(amount / unit), amount / unit);
}

void tighten_by_folder(GroupLimits& limits, const std::string& folder) {
  tighten(limits.cores, read_number(folder + "/cpu.max"), read_number(folder + "/cpu.max", 1));
  tighten(limits.cores, read_number(folder + "/cpu.cfs_quota_us"),
          read_number(folder + "/cpu.cfs_period_us"));
  tighten(limits.memory, read_number(folder + "/memory.max"));
  tighten(limits.memory, read_number(folder + "/memory.limit_in_bytes"));
}

const GroupLimits& own_limits() {
  return made_once([] { return read_group_limits("/proc/self/cgroup", "/sys/fs/cgroup"); });
}

/// A container may be given the host's path to its group, but see only the folders from some level
/// on. Returns the longest end of the path that exists.
std::string visible_part(const std::string& top, std::string group) {
  while (!group.empty() && access((top + group).c_str(), F_OK) != 0)
    group.erase(0, group.find('/', 1));
  return group;
}

int cores_in_affinity_mask() {
#ifdef __linux__
  // One set holds 1,024 processors, and the call fails if the kernel knows of more.
  std::vector<cpu_set_t> mask(16);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, mask.data()) == 0) return CPU_COUNT_S(bytes, mask.data());
#endif
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

}  // namespace

GroupLimits read_group_limits(const std::string& membership, const std::string& mount) {
  GroupLimits limits;
  std::ifstream file(membership);
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, group)) {
    // Version 2 names no controller.
    const std::string top = mount + controllers.insert(0, "/");
    for (group = visible_part(top, group); group.starts_with('/'); group.resize(group.rfind('/'))) {
      tighten_by_folder(limits, top + group);
    }
    tighten_by_folder(limits, top);
  }
  return limits;
}

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const std::size_t separator = line.find(": ");
    if (line.starts_with("model name") && separator != std::string::npos) {
      return line.substr(separator + 2);
    }
  }
  return "CPU";
}

std::int64_t usable_memory() {
  const auto installed = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return static_cast<std::int64_t>(std::min(installed, own_limits().memory.value_or(installed)));
}

int usable_cores() {
  const double cores = cores_in_affinity_mask();
  return static_cast<int>(std::ceil(std::min(cores, own_limits().cores.value_or(cores))));
}

}  // namespace rushlight
