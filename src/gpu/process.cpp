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
#include "core/out_of_memory.h"

namespace rushlight::gpu {
namespace {

/// The number of forks between the process that first asked and this one.
constinit std::atomic<int> generation = 0;
constinit std::mutex hooks_mutex;
constinit std::atomic<int> running_compilers = 0;
constinit std::atomic<bool> exiting = false;

int watch_forks() {
  // The mutex is held across the fork, so that the child does not inherit it locked.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { hooks_mutex.lock(); }, [] { hooks_mutex.unlock(); },
                     [] {
                       hooks_mutex.unlock();
                       ++generation;
                       running_compilers = 0;
                     });
  return generation;
}

std::vector<ExitHook*>& hooks() {
  static auto& list = *new std::vector<ExitHook*>;  // Hooks may outlive static destructors.
  return list;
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

ForkGuard::ForkGuard(DeviceType type) : type_(type), generation_(watch_forks()) {}

bool ForkGuard::inherited() const noexcept {
  return generation_ != generation.load(std::memory_order_relaxed);
}

void ForkGuard::check() const {
  if (!inherited()) return;
  fail<DeviceError>(
      "cannot use {} in a process forked after the driver was opened; start the process with the "
      "'spawn' method of multiprocessing, or fork before the first use",
      type_);
}

ExitHook::ExitHook(std::function<void()> action)
    : action_(std::move(action)), generation_(watch_forks()) {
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
    if (hook->generation_ == generation) hook->action_();
  }
}

CompilerScope::CompilerScope() {
  // glslang and the drivers' compilers are built without exceptions.
  constexpr std::size_t kRoom = std::size_t{128} << 20;
  check_room(kRoom, "a kernel's compiler");
  watch_forks();
  ++running_compilers;
  if (!exiting || in_main_thread()) return;
  leave_compiler();
  fail<DeviceError>("cannot compile a kernel: the process is exiting");
}

CompilerScope::~CompilerScope() { leave_compiler(); }

void skip_exit_handlers_in_forks() {
  const auto end_if_forked = [](int status, void* owner) {
    if (reinterpret_cast<std::intptr_t>(owner) == generation) return;
    std::fflush(nullptr);
    std::_Exit(status);
  };
  on_exit(end_if_forked, reinterpret_cast<void*>(std::intptr_t{watch_forks()}));
}

}  // namespace rushlight::gpu
