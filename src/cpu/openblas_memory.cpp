#include "cpu/openblas_memory.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <limits>
#include <mutex>
#include <new>

#include "core/out_of_memory.h"

#pragma GCC visibility push(default)
extern "C" {
// Null with any other BLAS.
[[gnu::weak]] void* blas_memory_alloc(int position);
[[gnu::weak]] void blas_memory_free(void* buffer);
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int count);
/// How many it has started, with the caller's, and whether they are running.
[[gnu::weak]] extern int blas_num_threads;
[[gnu::weak]] extern int blas_server_avail;
}
#pragma GCC visibility pop

namespace rushlight::cpu {
namespace {

/// Its buffers have up to 128 MiB, and it also takes a little from the heap without checking.
constexpr std::size_t kRoom = std::size_t{136} << 20;
/// The table has 512 KiB in a build for 64 threads, and grows with the square of that.
constexpr std::size_t kTableBytes = std::size_t{4} << 20;
constexpr int kMostBuffers = 1024;

/// No fork finds it locked, since forks wait for the callers of the BLAS.
constinit std::mutex mutex;
constinit std::array<void*, kMostBuffers> known = {};
constinit std::atomic<int> known_count = 0;
/// Known buffers that go to its own threads. Those that they took at its start are not known until
/// a fork has freed them.
constinit std::atomic<int> spoken_for = 0;
/// Its build's limit, once that has been met.
constinit std::atomic<int> most_threads = std::numeric_limits<int>::max();

/// Borrows buffers until it gets one that it has not seen.
bool add_buffer() {
  std::array<void*, kMostBuffers> borrowed = {};
  int count = 0;
  bool is_new = false;
  while (!is_new && known_count < kMostBuffers && has_room(kRoom)) {
    void* buffer = blas_memory_alloc(0);
    if (buffer == nullptr) break;
    borrowed[count++] = buffer;
    is_new = std::ranges::find(known, buffer) == known.end();
  }
  if (is_new) known[known_count++] = borrowed[count - 1];
  std::for_each_n(borrowed.begin(), count, blas_memory_free);
  return is_new;
}

int buffers_for_callers() { return known_count - spoken_for; }

bool has_own_threads() {
  return &blas_num_threads != nullptr && &blas_server_avail != nullptr &&
         blas_memory_alloc != nullptr;
}

bool are_threads_ended() { return blas_num_threads > 1 && blas_server_avail == 0; }

/// The caller holds the lock.
bool add_buffer_for_thread() {
  if (!add_buffer()) return false;
  ++spoken_for;
  return true;
}

/// One at a time, since each buffer beyond its limit would overflow its table of them.
void add_threads(int wanted) {
  const std::lock_guard lock(mutex);
  // They leave room for a caller's buffer.
  while (blas_num_threads < std::min(wanted, most_threads.load()) && has_room(2 * kRoom) &&
         add_buffer_for_thread()) {
    const int more = blas_num_threads + 1;
    openblas_set_num_threads(more);
    if (blas_num_threads < more) most_threads = blas_num_threads;
  }
}

}  // namespace

bool has_blas_buffers(int callers) {
  if (callers <= buffers_for_callers() || blas_memory_alloc == nullptr) return true;
  const std::lock_guard lock(mutex);
  while (buffers_for_callers() < callers && add_buffer()) {
  }
  if (buffers_for_callers() == 0) fail_for_lack_of_room(kRoom, "a workspace of the BLAS");
  return callers <= buffers_for_callers();
}

void revive_blas_threads() {
  if (!has_own_threads() || !are_threads_ended()) return;
  const std::lock_guard lock(mutex);
  const int own = blas_num_threads - 1;
  while (spoken_for < own) {
    if (!add_buffer_for_thread()) fail_for_lack_of_room(kRoom, "a workspace of the BLAS");
  }
  check_room(own * kThreadBytes, "the threads of the BLAS");
  openblas_set_num_threads(openblas_get_num_threads());
}

void set_blas_threads(int count) noexcept {
  if (openblas_get_num_threads == nullptr || openblas_get_num_threads() == count) return;
  if (has_own_threads()) {
    // The next call of the BLAS makes its own setting, after it has revived them.
    if (are_threads_ended()) return;
    if (blas_num_threads < std::min(count, most_threads.load())) add_threads(count);
    count = std::min(count, blas_num_threads);
  }
  openblas_set_num_threads(count);
}

bool can_share_blas_call() noexcept {
  void* table = ::operator new(kTableBytes, std::nothrow);
  const bool has_table = table != nullptr;
  ::operator delete(table);
  return has_table;
}

}  // namespace rushlight::cpu
