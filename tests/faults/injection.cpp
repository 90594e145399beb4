#include "faults/injection.h"

#include <cstdlib>
#include <mutex>
#include <utility>

namespace rushlight::faults {
namespace {

constinit std::atomic<unsigned> chosen_kinds = 0;
constinit std::mutex mutex;
std::function<bool(Place)> chooser;

/// A kernel that is found on the disk would not be compiled.
[[maybe_unused]] const int kWithoutDiskCache = setenv("RUSHLIGHT_CACHE_MB", "0", 1);

}  // namespace

Injection::Injection(unsigned kinds, std::function<bool(Place)> choose) {
  const std::lock_guard lock(mutex);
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
  const Place depth =
      reinterpret_cast<Place>(&exemptions) - reinterpret_cast<Place>(__builtin_frame_address(0));
  const Place round = kind == kCompilation ? kernels_loaded.load() : 0;
  const std::lock_guard lock(mutex);
  return (chosen_kinds & kind) != 0 &&
         chooser(reinterpret_cast<Place>(origin) + (depth << 28) + (round << 52));
}

}  // namespace rushlight::faults
