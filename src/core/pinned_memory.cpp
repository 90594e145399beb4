#include "core/pinned_memory.h"

#include <sys/mman.h>

#include <atomic>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>

#include "core/backend.h"
#include "core/fail.h"
#include "core/fork_delay.h"
#include "core/out_of_memory.h"
#include "core/stream_control.h"
#include "core/stream_uses.h"

namespace rushlight {

/// Like the CPU's other memory, it is counted in that device's statistics.
class PinnedCache final : MemorySource {
 public:
  /// A forked child shares its parent's segments, and so starts a cache of its own.
  static PinnedCache& instance() { return *(latest_ = &renewed_by_forks<PinnedCache>()); }
  /// Null until `instance` is called in this process.
  static PinnedCache* current() noexcept {
    PinnedCache* cache = latest_;
    return cache != nullptr && cache->generation_ == fork_generation() ? cache : nullptr;
  }

  HostMapping* mapping_for(StreamControl& gpu, std::byte* address) {
    const std::lock_guard lock(mutex_);
    auto& [start, segment] = *std::prev(segments_.upper_bound(address));
    auto known = segment.mappings.find(&gpu);
    if (known == segment.mappings.end())
      known = segment.mappings.emplace(&gpu, gpu.map_host(start, segment.bytes)).first;
    return known->second.get();
  }

  Backend& cpu = backend_for(kCPU);
  CachingAllocator allocator{*this, static_cast<std::size_t>(cpu.properties().total_memory / 8)};

 private:
  struct Segment {
    std::size_t bytes;
    std::map<StreamControl*, std::unique_ptr<HostMapping>> mappings;
  };
  using Segments = std::map<std::byte*, Segment>;

  std::byte* acquire(std::size_t bytes) override {
    if (std::cmp_greater(bytes, cpu.properties().total_memory)) return nullptr;
    // Its node is made first, since nothing may throw between mapping and recording it.
    Segments spare;
    auto node = spare.extract(spare.emplace(nullptr, Segment{bytes, {}}).first);
    // Private pages could be copied on the first write after a fork, behind the GPU's back.
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    std::byte* start = node.key() = static_cast<std::byte*>(pages);
    cpu.allocator().reserved().add(static_cast<std::int64_t>(bytes));
    const std::lock_guard lock(mutex_);
    segments_.insert(std::move(node));
    return start;
  }

  void release(std::byte* start, std::size_t bytes) noexcept override {
    {
      const std::lock_guard lock(mutex_);
      segments_.erase(start);
    }
    munmap(start, bytes);
    cpu.allocator().reserved().subtract(static_cast<std::int64_t>(bytes));
  }

  static inline constinit std::atomic<PinnedCache*> latest_ = nullptr;
  const int generation_ = fork_generation();
  std::mutex mutex_;
  Segments segments_;
};

PinnedBlock::PinnedBlock(std::int64_t bytes)
    : cache_(PinnedCache::instance()),
      bytes_(bytes),
      allocation_(cache_.allocator.allocate(bytes, 0)) {
  if (allocation_.address == nullptr) {
    empty_host_caches();
    allocation_ = cache_.allocator.allocate(bytes, 0);
  }
  if (allocation_.address == nullptr)
    fail<OutOfMemoryError>("out of memory on cpu: wanted {} bytes of pinned memory", bytes);
  cache_.cpu.allocated().add(bytes);
}

PinnedBlock::~PinnedBlock() {
  cache_.cpu.allocated().subtract(bytes_);
  if (&cache_ == PinnedCache::current()) cache_.allocator.free(allocation_.block);
}

StorageRef PinnedBlock::allocate(std::int64_t bytes) {
  auto block = std::make_unique<PinnedBlock>(bytes);
  // Locking pages takes milliseconds, which the first copy should not have to wait for.
  for (const DeviceType type : {kCUDA, kVulkan}) {
    try {
      if (Backend* gpu = backend_if_started(type)) block->mapping_for(*gpu);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a copy would report it.
    }
  }
  StorageRef storage =
      Storage::borrow(kCPU, bytes > 0 ? block->allocation_.address : nullptr, bytes);
  storage->hold(std::move(block));
  return storage;
}

PinnedBlock* PinnedBlock::of(const Storage& storage) {
  auto* block = dynamic_cast<PinnedBlock*>(storage.loan());
  return block != nullptr && &block->cache_ == PinnedCache::current() ? block : nullptr;
}

void PinnedBlock::empty_cache() noexcept {
  if (PinnedCache* cache = PinnedCache::current()) cache->allocator.empty_cache();
}

HostMapping* PinnedBlock::mapping_for(Backend& gpu) const {
  return cache_.mapping_for(*gpu.streams(), allocation_.address);
}

void PinnedBlock::keep_for_copy(Backend& gpu) const {
  StreamControl& control = *gpu.streams();
  const StreamId stream = current_stream(gpu.device());
  StreamUses::of(*allocation_.block).add(control, stream, control.mark(stream, false));
}

void PinnedBlock::wait_for_copies() const { StreamUses::of(*allocation_.block).wait(); }

}  // namespace rushlight
