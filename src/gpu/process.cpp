#include "gpu/process.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "core/fork_delay.h"
#include "core/out_of_memory.h"

namespace rushlight::gpu {
namespace {

constinit std::mutex hooks_mutex;
constinit std::atomic<int> running_compilers = 0;
constinit std::atomic<bool> exiting = false;

/// Guarded by `hooks_mutex`. Never destroyed, since hooks may outlive static destructors.
std::vector<ExitHook*>& hooks() {
  static auto& list = *new std::vector<ExitHook*>;
  return list;
}

/// The mutex is held across a fork, so that the child does not inherit it locked.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { hooks_mutex.lock(); }, [] { hooks_mutex.unlock(); },
                 [] {
                   hooks_mutex.unlock();
                   running_compilers = 0;
                 });
}

bool in_main_thread() { return gettid() == getpid(); }

/// `exit` destroys its caller's thread-local objects before it does anything else.
struct AwaitCompilers {
  ~AwaitCompilers() {
    exiting = true;
    while (const int count = running_compilers) running_compilers.wait(count);
  }
};

/// The main thread may never call us, so this happens as the library is loaded.
[[maybe_unused]] const bool kAwaitsCompilers = [] {
  if (!in_main_thread()) return false;
  thread_local const AwaitCompilers at_exit;
  return true;
}();

void leave_compiler() {
  --running_compilers;
  running_compilers.notify_all();
}

}  // namespace

std::string_view environment(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

ForkGuard::ForkGuard(DeviceType type) : type_(type), generation_(fork_generation()) {}

bool ForkGuard::inherited() const noexcept { return generation_ != fork_generation(); }

void ForkGuard::check() const {
  if (!inherited()) return;
  fail<DeviceError>(
      "cannot use {} in a process forked after the driver was opened; start the process with the "
      "'spawn' method of multiprocessing, or fork before the first use",
      type_);
}

ExitHook::ExitHook(std::function<void()> action)
    : action_(std::move(action)), generation_(fork_generation()) {
  const std::lock_guard lock(hooks_mutex);
  // Handlers run last in, first out, so each hook registers anew to come before its own driver's.
  std::atexit(run_all);
  hooks().push_back(this);
}

ExitHook::~ExitHook() {
  const std::lock_guard lock(hooks_mutex);
  std::erase(hooks(), this);
}

void ExitHook::run_all() {
  const std::lock_guard lock(hooks_mutex);
  for (const ExitHook* hook : std::exchange(hooks(), {})) {
    if (hook->generation_ == fork_generation()) hook->action_();
  }
}

CompilerScope::CompilerScope() {
  // glslang and the drivers' compilers are built without exceptions.
  constexpr std::size_t kRoom = std::size_t{128} << 20;
  check_room(kRoom, "a kernel's compiler");
  ++running_compilers;
  if (!exiting || in_main_thread()) return;
  leave_compiler();
  fail<DeviceError>("cannot compile a kernel: the process is exiting");
}

CompilerScope::~CompilerScope() { leave_compiler(); }

void skip_exit_handlers_in_forks() {
  const auto end_if_forked = [](int status, void* owner) {
    if (reinterpret_cast<std::intptr_t>(owner) == fork_generation()) return;
    std::fflush(nullptr);
    std::_Exit(status);
  };
  on_exit(end_if_forked, reinterpret_cast<void*>(std::intptr_t{fork_generation()}));
}

}  // namespace rushlight::gpu
