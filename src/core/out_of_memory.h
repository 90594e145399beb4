#pragma once

// Memory that a cache holds idle is given back before anything fails for the lack of it.

#include <cstddef>

#include "core/caching_allocator.h"
#include "rushlight/error.h"

namespace rushlight {

/// A new thread's stack by default, and what the C library takes for that thread besides.
constexpr std::size_t kThreadBytes = std::size_t{9} << 20;

/// Empties the CPU's cache, and that of pinned memory.
void empty_host_caches() noexcept;

/// Whether the process could map this much more memory. It touches no page, so it takes
/// microseconds.
bool can_map(std::size_t bytes) noexcept;
/// The same, if need be after `empty_host_caches`.
bool has_room(std::size_t bytes) noexcept;

/// Throws an `OutOfMemoryError` unless it could. Call this before code of others that ends the
/// process, or never returns, when it gets no memory.
void check_room(std::size_t bytes, const char* purpose);
[[noreturn]] void fail_for_lack_of_room(std::size_t bytes, const char* purpose);

/// For work that takes a device's memory from its driver, and does nothing if that fails.
template <class Failure = OutOfMemoryError, class Work>
auto retry_with_empty_cache(CachingAllocator& allocator, const Work& work) {
  try {
    return work();
  } catch (const Failure&) {
    allocator.empty_cache();
  }
  return work();
}

}  // namespace rushlight
