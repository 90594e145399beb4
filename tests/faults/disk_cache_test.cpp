// A disk that is full or read-only, and a process that is killed. See also gpu/disk_cache_test.cpp.

#include "gpu/disk_cache.h"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>

#include "faults/sweep.h"
#include "scratch_folder.h"

namespace rushlight::faults {
namespace {

constexpr std::int64_t kRoomy = 1 << 20;
constexpr const char* kKernel = "a kernel that is too long for a string to hold in place";

/// Whether the cache had it.
bool find_kernel(const ScratchFolder& folder, const char* source = "main") {
  bool was_found = true;
  const std::string kernel =
      gpu::DiskCache(folder.path, kRoomy).find_or_compile({"cc", "-O", "gpu", source}, [&] {
        was_found = false;
        return kKernel;
      });
  if (kernel != kKernel) throw std::logic_error("the kernel is wrong");
  return was_found;
}

struct StoreAndFind final : Work {
  void run() override {
    find_kernel(folder);
    find_kernel(folder);
  }
  void check_result() override {
    find_kernel(folder);
    EXPECT_TRUE(find_kernel(folder));
    EXPECT_EQ(folder.files().size(), 1);
  }

  ScratchFolder folder;
};

TEST(DiskCache, AFailingDiskCostsOnlyACompilation) {
  for (const unsigned kinds : {kFile, kFileWrite, kHeap}) {
    for (const bool is_lasting : {false, true}) {
      const Sweep sweep{kCPU, kinds, Sweep::Choice::EachRequest, is_lasting};
      EXPECT_GT(run(sweep, [] { return std::make_unique<StoreAndFind>(); }).all, 5);
    }
  }
}

TEST(DiskCache, AReadOnlyDiskStillServesWhatItHolds) {
  const ScratchFolder folder;
  find_kernel(folder);
  const Injection read_only(kFileWrite, [](Request) { return true; });
  EXPECT_TRUE(find_kernel(folder));
  EXPECT_FALSE(find_kernel(folder, "other"));
  EXPECT_FALSE(find_kernel(folder, "other"));
}

TEST(DiskCache, TheDraftOfAKilledProcessIsRemoved) {
  GTEST_FLAG_SET(death_test_style, "fast");
  const ScratchFolder folder;
  const auto has_written = [&] {
    const auto files = folder.files();
    return !files.empty() && std::filesystem::file_size(files[0]) > 0;
  };
  const auto die_before_renaming = [&] {
    const Injection kill(kFile, [&](Request) { return has_written() && std::raise(SIGKILL) != 0; });
    find_kernel(folder);
  };
  EXPECT_EXIT(die_before_renaming(), testing::KilledBySignal(SIGKILL), "");
  ASSERT_EQ(folder.files().size(), 1);
  EXPECT_FALSE(find_kernel(folder));
  EXPECT_EQ(folder.files().size(), 1);
  EXPECT_TRUE(find_kernel(folder));
}

TEST(DiskCache, TheDraftOfALiveWriterIsKept) {
  const ScratchFolder folder;
  {
    // Another writer tidies the folder at every step of this one.
    const Injection steps(kFile, [&, count = 0](Request) mutable {
      return find_kernel(folder, std::to_string(count++).c_str());
    });
    find_kernel(folder);
  }
  EXPECT_TRUE(find_kernel(folder));
}

}  // namespace
}  // namespace rushlight::faults
