#include "core/out_of_memory.h"

#include <sys/mman.h>

#include "core/backend.h"
#include "core/fail.h"
#include "core/pinned_memory.h"

namespace rushlight {

bool can_map(std::size_t bytes) noexcept {
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return false;
  munmap(room, bytes);
  return true;
}

void empty_host_caches() noexcept {
  if (Backend* cpu = backend_if_started(kCPU)) cpu->allocator().empty_cache();
  PinnedBlock::empty_cache();
}

bool has_room(std::size_t bytes) noexcept {
  if (bytes == 0 || can_map(bytes)) return true;
  empty_host_caches();
  return can_map(bytes);
}

void check_room(std::size_t bytes, const char* purpose) {
  if (!has_room(bytes)) fail_for_lack_of_room(bytes, purpose);
}

void fail_for_lack_of_room(std::size_t bytes, const char* purpose) {
  fail<OutOfMemoryError>("out of memory on cpu: wanted {} bytes for {}", bytes, purpose);
}

}  // namespace rushlight
