#include "core/machine.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

namespace rushlight {
namespace {

class ControlGroups : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << content;
  }
  GroupLimits read() const { return read_group_limits(root_ / "membership", root_); }

 private:
  void TearDown() override { std::filesystem::remove_all(root_); }

  std::filesystem::path root_ = testing::TempDir() + "groups-" + std::to_string(getpid());
};

TEST_F(ControlGroups, TheTightestLimitOnThePathHolds) {
  write("membership", "0::/outer/inner\n");
  write("cpu.max", "800000 100000\n");
  write("outer/cpu.max", "150000 100000\n");
  write("outer/inner/cpu.max", "max 100000\n");
  write("outer/memory.max", "max\n");
  write("outer/inner/memory.max", "4096\n");
  EXPECT_EQ(read().cores, 1.5);
  EXPECT_EQ(read().memory, 4096);
}

TEST_F(ControlGroups, VersionOneIsReadFromAContainersRoot) {
  write("membership", "5:memory:/host/path\n4:cpu,cpuacct:/host/path\n");
  write("cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("memory/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(read().cores, 3);
  EXPECT_EQ(read().memory, 8192);
}

TEST_F(ControlGroups, AGroupInsideAContainerIsFoundBelowItsRoot) {
  write("membership", "4:cpu:/docker/abc/services/worker\n");
  for (const std::string folder : {"cpu/", "cpu/services/"})
    write(folder + "cpu.cfs_period_us", "100000\n");
  write("cpu/cpu.cfs_quota_us", "800000\n");
  write("cpu/services/cpu.cfs_quota_us", "200000\n");
  write("cpu/services/worker/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(read().cores, 2);
}

TEST_F(ControlGroups, MissingFilesAndNegativeQuotasSetNoLimit) {
  EXPECT_FALSE(read().cores);
  write("membership", "4:cpu:/\n");
  write("cpu/cpu.cfs_quota_us", "-1\n");
  write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_FALSE(read().cores);
  EXPECT_FALSE(read().memory);
}

TEST(Machine, CoresFollowTheThreadsAffinityMask) {
  const std::jthread pinned([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(usable_cores(), 1);
  });
}

}  // namespace
}  // namespace rushlight
