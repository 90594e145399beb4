// Writes beyond `ulimit -f`, which by default end the process with a signal.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <string>

#include "gpu/disk_cache.h"
#include "rushlight/rushlight.h"
#include "scratch_folder.h"

namespace rushlight::faults {
namespace {

constexpr rlim_t kMostBytes = 1000;

class SmallFiles {
 public:
  SmallFiles() {
    getrlimit(RLIMIT_FSIZE, &earlier_);
    const rlimit limit = {kMostBytes, earlier_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  SmallFiles(const SmallFiles&) = delete;
  SmallFiles& operator=(const SmallFiles&) = delete;
  ~SmallFiles() { setrlimit(RLIMIT_FSIZE, &earlier_); }

 private:
  rlimit earlier_ = {};
};

TEST(FileSizeLimit, FailsASaveAndKeepsTheOldFile) {
  const ScratchFolder folder;
  const std::string path = folder.path / "a.npy";
  save(ones({3}), path);
  const auto save_more = [&] {
    const SmallFiles limit;
    save(zeros({kMostBytes}), path);
  };
  EXPECT_THROW(save_more(), FileError);
  EXPECT_TRUE(equal(load(path), ones({3})));
  EXPECT_EQ(folder.files().size(), 1);
}

TEST(FileSizeLimit, KeepsAKernelOutOfTheCache) {
  const ScratchFolder folder;
  const auto compile = [] { return std::string(kMostBytes, 'x'); };
  const auto find = [&] {
    const SmallFiles limit;
    return gpu::DiskCache(folder.path, 1 << 20).find_or_compile({}, compile);
  };
  EXPECT_EQ(find(), compile());
  EXPECT_TRUE(folder.files().empty());
}

}  // namespace
}  // namespace rushlight::faults
