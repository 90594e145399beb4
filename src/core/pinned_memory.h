#pragma once

// Host memory that GPUs copy to and from by themselves. It is the process's own, and each GPU maps
// it, so one tensor serves CUDA and Vulkan alike and pinning starts no driver.

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/caching_allocator.h"
#include "core/storage.h"

namespace rushlight {

class HostMapping;
class PinnedCache;

/// The loan of a pinned storage. Its block is not reused while a queued copy needs it.
class PinnedBlock final : public Storage::Loan {
 public:
  static StorageRef allocate(std::int64_t bytes);
  /// Null unless the storage is pinned, and by this process and not by one that it was forked from.
  static PinnedBlock* of(const Storage& storage);
  static void empty_cache() noexcept;

  explicit PinnedBlock(std::int64_t bytes);
  PinnedBlock(const PinnedBlock&) = delete;
  PinnedBlock& operator=(const PinnedBlock&) = delete;
  ~PinnedBlock() override;

  /// Null if the GPU cannot reach the block.
  HostMapping* mapping_for(Backend& gpu) const;
  /// To be called after a copy through that mapping is queued in the current stream.
  void keep_for_copy(Backend& gpu) const;
  void wait_for_copies() const;

 private:
  PinnedCache& cache_;
  std::int64_t bytes_;
  CachingAllocator::Allocation allocation_;
};

/// Null until the device is first used. Defined in src/dispatch.
Backend* backend_if_started(Device device);

}  // namespace rushlight
