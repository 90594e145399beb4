#include "gpu/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "scratch_folder.h"

namespace rushlight::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kRoomy = 1 << 20;
constexpr CacheKey kKey{.compiler = "cc 1", .options = "-O", .device = "gpu", .source = "main"};

class DiskCacheTest : public testing::Test {
 protected:
  /// Whether the cache had the kernel, which must come out right either way.
  static bool hits(DiskCache& cache, const CacheKey& key, std::size_t bytes = 20) {
    const std::string kernel = std::string(key.source) + std::string(bytes, '\0');
    bool compiled = false;
    const auto compile = [&] {
      compiled = true;
      return std::string(kernel);
    };
    EXPECT_EQ(cache.find_or_compile(key, compile), kernel);
    return !compiled;
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder_), {}}; }

  ScratchFolder root_;
  fs::path folder_ = root_.path / "new" / "kernels";
};

TEST_F(DiskCacheTest, EveryPartOfTheKeyCounts) {
  DiskCache cache(folder_, kRoomy);
  EXPECT_FALSE(hits(cache, kKey));
  EXPECT_FALSE(hits(cache, {"cc 2", "-O", "gpu", "main"}));
  EXPECT_FALSE(hits(cache, {"cc 1", "-g", "gpu", "main"}));
  EXPECT_FALSE(hits(cache, {"cc 1", "-O", "other", "main"}));
  EXPECT_FALSE(hits(cache, {"cc 1", "-O", "gpu", "other"}));
  EXPECT_FALSE(hits(cache, {"cc 1", "-Og", "pu", "main"}));
  DiskCache later(folder_, kRoomy);
  EXPECT_TRUE(hits(later, kKey));
}

TEST_F(DiskCacheTest, AnyChangedByteOrLengthIsNoticedAndRepaired) {
  DiskCache cache(folder_, kRoomy);
  hits(cache, kKey);
  const fs::path file = files().at(0);
  const auto size = static_cast<std::streamoff>(fs::file_size(file));
  for (std::streamoff at = 0; at < size; ++at) {
    std::fstream(file).seekp(at).put('\xff');
    EXPECT_FALSE(hits(cache, kKey)) << at;
    fs::resize_file(file, at);
    EXPECT_FALSE(hits(cache, kKey)) << at;
  }
  fs::resize_file(file, size + 1);
  EXPECT_FALSE(hits(cache, kKey));
  EXPECT_TRUE(hits(cache, kKey));
}

TEST_F(DiskCacheTest, SurvivesOtherThingsInAFilesPlace) {
  DiskCache cache(folder_, kRoomy);
  hits(cache, kKey);
  const fs::path file = files().at(0);
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), S_IRWXU), 0);
  EXPECT_FALSE(hits(cache, kKey));
  fs::remove(file);
  fs::create_directory(file);
  EXPECT_FALSE(hits(cache, kKey));
  EXPECT_EQ(files().size(), 1) << "a draft was left behind";
  EXPECT_TRUE(hits(cache, kKey));
}

TEST_F(DiskCacheTest, IsPrivateAndTrustsNothingThatOthersCanWrite) {
  DiskCache cache(folder_, kRoomy);
  hits(cache, kKey);
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(files().at(0)).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);

  fs::permissions(files().at(0), fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(hits(cache, kKey));
  EXPECT_TRUE(hits(cache, kKey));
  fs::permissions(folder_, fs::perms::group_write, fs::perm_options::add);
  EXPECT_FALSE(hits(cache, kKey));
}

TEST_F(DiskCacheTest, ItsModesDoNotDependOnTheUmask) {
  for (const mode_t mask : {0, 0777}) {
    fs::remove_all(folder_.parent_path());
    DiskCache cache(folder_, kRoomy);
    const mode_t earlier = umask(mask);
    hits(cache, kKey);
    umask(earlier);
    EXPECT_EQ(fs::status(folder_.parent_path()).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(files().at(0)).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST_F(DiskCacheTest, TrustsNothingThatAnotherUserOwns) {
  constexpr uid_t kStranger = 12345;
  DiskCache cache(folder_, kRoomy);
  hits(cache, kKey);
  if (chown(files().at(0).c_str(), kStranger, -1) != 0)
    GTEST_SKIP() << "only root can give a file away";
  EXPECT_FALSE(hits(cache, kKey));
  EXPECT_TRUE(hits(cache, kKey));
  ASSERT_EQ(chown(folder_.c_str(), kStranger, -1), 0);
  EXPECT_FALSE(hits(cache, kKey));
  EXPECT_FALSE(hits(cache, {"cc 1", "-O", "gpu", "other"}));
  EXPECT_EQ(files().size(), 1);
}

TEST_F(DiskCacheTest, NeitherReadsNorWritesThroughALinkInAFilesPlace) {
  DiskCache cache(folder_, kRoomy);
  hits(cache, kKey);
  const fs::path file = files().at(0);
  const fs::path elsewhere = root_.path / "elsewhere";
  fs::rename(file, elsewhere);
  fs::create_symlink(elsewhere, file);
  EXPECT_FALSE(hits(cache, kKey));

  fs::resize_file(elsewhere, 3);
  fs::remove(file);
  fs::create_symlink(elsewhere, file);
  EXPECT_FALSE(hits(cache, kKey));
  EXPECT_EQ(fs::file_size(elsewhere), 3);
  EXPECT_TRUE(hits(cache, kKey));
}

TEST_F(DiskCacheTest, FollowsALinkAboveItsFolderButNotInItsPlace) {
  DiskCache cache(folder_, kRoomy);
  hits(cache, kKey);
  fs::create_directory_symlink(folder_.parent_path(), root_.path / "parent");
  DiskCache below_link(root_.path / "parent" / "kernels", kRoomy);
  EXPECT_TRUE(hits(below_link, kKey));

  fs::create_directory_symlink(folder_, root_.path / "kernels");
  DiskCache at_link(root_.path / "kernels", kRoomy);
  EXPECT_FALSE(hits(at_link, kKey));
  EXPECT_FALSE(hits(at_link, {"cc 1", "-O", "gpu", "other"}));
  EXPECT_EQ(files().size(), 1);
}

TEST_F(DiskCacheTest, StaysWithinItsCapacityAndKeepsWhatIsUsed) {
  constexpr std::int64_t kCapacity = 20'000;
  DiskCache cache(folder_, kCapacity);
  hits(cache, kKey);
  const fs::path stranger = folder_ / "notes.txt";
  std::ofstream(stranger) << "mine";
  for (int i = 0; i < 60; ++i) {
    std::int64_t total = 0;
    for (const fs::path& file : files()) {
      total += static_cast<std::int64_t>(fs::file_size(file));
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::minutes(1));
    }
    EXPECT_LE(total, kCapacity);
    EXPECT_TRUE(hits(cache, kKey));
    EXPECT_FALSE(hits(cache, {"cc 1", "-O", "gpu", std::to_string(i)}, 1000));
  }
  EXPECT_TRUE(hits(cache, {"cc 1", "-O", "gpu", "55"}, 1000));
  EXPECT_FALSE(hits(cache, {"cc 1", "-O", "gpu", "0"}, 1000));
  EXPECT_FALSE(hits(cache, {"cc 1", "-O", "gpu", "too large"}, kCapacity));
  EXPECT_TRUE(hits(cache, kKey));
  EXPECT_TRUE(fs::exists(stranger));
}

TEST_F(DiskCacheTest, StoresNothingWhenCompilingFails) {
  DiskCache cache(folder_, kRoomy);
  EXPECT_THROW(cache.find_or_compile(kKey, []() -> std::string { throw std::runtime_error("no"); }),
               std::runtime_error);
  EXPECT_TRUE(files().empty());
}

}  // namespace
}  // namespace rushlight::gpu
