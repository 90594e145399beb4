#include "cpu/blas_buffers.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>

#include "core/out_of_memory.h"

#pragma GCC visibility push(default)
extern "C" {
// Null with any other BLAS.
[[gnu::weak]] void* blas_memory_alloc(int position);
[[gnu::weak]] void blas_memory_free(void* buffer);
}
#pragma GCC visibility pop

namespace rushlight::cpu {
namespace {

/// Its buffers have up to 128 MiB, and it also takes a little from the heap without checking.
constexpr std::size_t kRoom = std::size_t{136} << 20;
constexpr int kMostBuffers = 64;

/// No fork finds it locked, since forks wait for the callers of the BLAS.
constinit std::mutex mutex;
constinit std::array<void*, kMostBuffers> known = {};
constinit std::atomic<int> known_count = 0;

/// Borrows buffers until it gets one that it has not seen.
bool add_buffer() {
  std::array<void*, kMostBuffers> borrowed = {};
  int count = 0;
  bool is_new = false;
  while (!is_new && has_room(kRoom)) {
    void* buffer = blas_memory_alloc(0);
    if (buffer == nullptr) break;
    borrowed[count++] = buffer;
    is_new = std::ranges::find(known, buffer) == known.end();
  }
  if (is_new) known[known_count++] = borrowed[count - 1];
  std::for_each_n(borrowed.begin(), count, blas_memory_free);
  return is_new;
}

}  // namespace

bool has_blas_buffers(int callers) {
  if (callers <= known_count || blas_memory_alloc == nullptr) return true;
  const std::lock_guard lock(mutex);
  while (known_count < std::min(callers, kMostBuffers) && add_buffer()) {
  }
  if (known_count == 0) fail_for_lack_of_room(kRoom, "a workspace of the BLAS");
  return callers <= known_count;
}

}  // namespace rushlight::cpu
