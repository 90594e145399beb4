// A disk that is full or read-only, and processes that are killed. See also
// gpu/disk_cache_test.cpp.

#include "gpu/disk_cache.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <vector>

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

template <class Action>
pid_t start_child(const Action& action) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    action();
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

bool is_killed(int status) { return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL; }

auto kill_at(int step) {
  return [step](Request) mutable { return step-- == 0 && std::raise(SIGKILL) != 0; };
}

TEST(DiskCache, AKillAtAnyStepLeavesNothingThatLasts) {
  int drafts = 0;
  for (int step = 0;; ++step) {
    const ScratchFolder folder;
    const int status = status_of(start_child([&] {
      const Injection kill(kFile, kill_at(step));
      find_kernel(folder);
    }));
    if (status == 0) break;
    ASSERT_TRUE(is_killed(status));
    for (const std::filesystem::path& file : folder.files()) {
      if (!file.filename().string().starts_with("draft")) continue;
      ++drafts;
      // An empty one may be a live writer's, until it is old.
      if (is_empty(file)) last_write_time(file, last_write_time(file) - std::chrono::hours(1));
    }
    find_kernel(folder);
    EXPECT_TRUE(find_kernel(folder));
    EXPECT_EQ(folder.files().size(), 1) << step;
  }
  EXPECT_EQ(drafts, 2) << "expected one without bytes and one with all";
}

TEST(DiskCache, EightProcessesShareASmallOneWhileOthersAreKilled) {
  constexpr std::int64_t kCapacity = 40'000;
  const ScratchFolder folder;
  const auto work = [&](int seed) {
    gpu::DiskCache cache(folder.path, kCapacity);
    for (int i = 0; i < 200; ++i) {
      const int number = (i * i + seed) % 23;
      const std::string kernel(500 * number, static_cast<char>(number));
      const std::string source = std::to_string(number);
      if (cache.find_or_compile({"cc", "-O", "gpu", source}, [&] { return std::string(kernel); }) !=
          kernel)
        throw std::logic_error("the kernel is wrong");
    }
  };
  std::vector<pid_t> workers;
  std::vector<pid_t> victims;
  for (int i = 0; i < 8; ++i) {
    workers.push_back(start_child([&] { work(i); }));
    victims.push_back(start_child([&] {
      const Injection kill(kFileWrite, kill_at(50 + i));
      work(i);
    }));
  }
  for (const pid_t worker : workers) EXPECT_EQ(status_of(worker), 0);
  for (const pid_t victim : victims) EXPECT_TRUE(is_killed(status_of(victim)));

  work(0);
  std::int64_t total = 0;
  for (const auto& file : folder.files()) total += static_cast<std::int64_t>(file_size(file));
  EXPECT_GT(total, 0);
  EXPECT_LE(total, kCapacity);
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
