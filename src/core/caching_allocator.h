#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/gauge.h"
#include "core/modes.h"

namespace rushlight {

struct MemoryBlock;

/// Where a caching allocator gets its segments.
class MemorySource {
 public:
  virtual ~MemorySource() = default;

  /// An address on the device, aligned to `CachingAllocator::kAlignment`, or null if there is not
  /// that much memory.
  virtual std::byte* acquire(std::size_t bytes) = 0;
  /// Queued work may still use the segment: the source waits for it.
  virtual void release(std::byte* segment, std::size_t bytes) noexcept = 0;
};

/// Cuts blocks from large segments by best fit, and joins them again when they are freed.
///
/// A block is reused only in the stream that it was first allocated for. Since a stream runs in
/// order, a block may be freed as soon as the work that uses it is queued.
class CachingAllocator {
 public:
  /// Blocks start at multiples of this and are padded to them, so a kernel may load the whole
  /// aligned word or vector that holds a tensor's last element.
  static constexpr std::size_t kAlignment = 256;

  using Block = MemoryBlock;
  struct Allocation {
    std::byte* address = nullptr;
    const Block* block = nullptr;
  };

  /// Segments that no block uses are kept up to a total of `idle_limit` bytes.
  CachingAllocator(MemorySource& source, std::size_t idle_limit);
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  ~CachingAllocator();

  /// The address is null if the memory cannot be had even after emptying the cache.
  Allocation allocate(std::size_t bytes, StreamId stream);
  void free(const Block* block) noexcept;
  void empty_cache() noexcept;

  /// The bytes taken from the source.
  Gauge& reserved() { return reserved_; }

 private:
  class Pools;

  Gauge reserved_;
  std::unique_ptr<Pools> pools_;
};

}  // namespace rushlight
