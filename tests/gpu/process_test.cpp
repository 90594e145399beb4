#include "gpu/process.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace rushlight::gpu {
namespace {

/// Forks with an exit handler and a hook in place. Each says who ran it.
[[noreturn]] void fork_and_exit() {
  static const char* role = "parent";
  std::atexit([] { std::fprintf(stderr, "handler in %s;", role); });
  skip_exit_handlers_in_forks();
  const ExitHook hook([] { std::fprintf(stderr, "hook in %s;", role); });
  if (fork() == 0) {
    role = "child";
    std::exit(7);
  }
  int status = 0;
  wait(&status);
  std::exit(WEXITSTATUS(status));
}

TEST(ProcessDeathTest, OnlyTheParentRunsHooksAndSkippedHandlers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(fork_and_exit(), testing::ExitedWithCode(7), "^hook in parent;handler in parent;$");
}

}  // namespace
}  // namespace rushlight::gpu
