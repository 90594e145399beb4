#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/modes.h"

namespace rushlight {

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

/// A count of bytes that remembers its highest value.
class Gauge {
 public:
  void add(std::int64_t bytes) noexcept {
    const std::int64_t now = current_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
    std::int64_t peak = peak_.load(std::memory_order_relaxed);
    while (now > peak && !peak_.compare_exchange_weak(peak, now, std::memory_order_relaxed)) {
    }
  }
  void subtract(std::int64_t bytes) noexcept {
    current_.fetch_sub(bytes, std::memory_order_relaxed);
  }
  std::int64_t current() const noexcept { return current_.load(std::memory_order_relaxed); }
  std::int64_t peak() const noexcept { return peak_.load(std::memory_order_relaxed); }
  void reset_peak() noexcept { peak_.store(current(), std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> current_ = 0;
  std::atomic<std::int64_t> peak_ = 0;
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

  struct Block;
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
