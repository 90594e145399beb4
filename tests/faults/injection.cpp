#include "faults/injection.h"

#include <cstdlib>
#include <mutex>
#include <utility>

namespace rushlight::faults {
namespace {

constinit std::atomic<unsigned> chosen_kinds = 0;
constinit std::mutex mutex;
std::function<bool(Request)> chooser;
/// Where the thread's stack stood when it last began an injection.
constinit thread_local const void* stack_base = nullptr;

/// A kernel that is found on the disk would not be compiled.
[[maybe_unused]] const int kWithoutDiskCache = setenv("RUSHLIGHT_CACHE_MB", "0", 1);

}  // namespace

Injection::Injection(unsigned kinds, std::function<bool(Request)> choose) {
  const std::lock_guard lock(mutex);
  stack_base = __builtin_frame_address(0);
  chooser = std::move(choose);
  chosen_kinds = kinds;
}

Injection::~Injection() {
  const std::lock_guard lock(mutex);
  chosen_kinds = 0;
  chooser = nullptr;
}

bool is_refused(Requests kind, const void* origin) {
  if (exemptions > 0 || (chosen_kinds & kind) == 0) return false;
  const Exempt exempt;
  // A thread's own variables lie at a fixed distance from the bottom of its stack.
  const void* base = stack_base != nullptr ? stack_base : origin_of(stack_base);
  const Place depth =
      reinterpret_cast<Place>(base) - reinterpret_cast<Place>(__builtin_frame_address(0));
  const Place round = kind == kCompilation ? live_kernels.load() : 0;
  const std::lock_guard lock(mutex);
  return (chosen_kinds & kind) != 0 &&
         chooser({kind, reinterpret_cast<Place>(origin) + (depth << 28) + (round << 52)});
}

}  // namespace rushlight::faults
