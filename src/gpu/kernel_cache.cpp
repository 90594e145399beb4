#include "gpu/kernel_cache.h"

#include <functional>
#include <mutex>
#include <string>

namespace rushlight::gpu {

struct KernelCache::Entry {
  const void* kind = nullptr;
  std::string key;
  Entry* next = nullptr;

  std::atomic<bool> ready = false;
  std::mutex loading;
  LoadedKernel loaded;
};

KernelCache::~KernelCache() {
  for (const std::atomic<Entry*>& bucket : buckets_) {
    for (std::unique_ptr<Entry> entry(bucket.load()); entry;) entry.reset(entry->next);
  }
}

const LoadedKernel& KernelCache::get(const void* kind, std::string_view key,
                                     FunctionRef<LoadedKernel()> load) {
  Entry& entry = find_or_add(kind, key);
  if (!entry.ready.load(std::memory_order_acquire)) [[unlikely]] {
    const std::scoped_lock lock(entry.loading);
    if (!entry.ready.load(std::memory_order_relaxed)) {
      entry.loaded = load();
      entry.ready.store(true, std::memory_order_release);
    }
  }
  return entry.loaded;
}

KernelCache::Entry& KernelCache::find_or_add(const void* kind, std::string_view key) {
  const std::size_t hash = std::hash<std::string_view>()(key) + std::hash<const void*>()(kind);
  std::atomic<Entry*>& bucket = buckets_[hash % buckets_.size()];
  Entry* head = bucket.load(std::memory_order_acquire);
  while (true) {
    for (Entry* entry = head; entry != nullptr; entry = entry->next) {
      if (entry->kind == kind && entry->key == key) return *entry;
    }
    auto added = std::make_unique<Entry>();
    added->kind = kind;
    added->key = key;
    added->next = head;
    // If another thread got in first, its entry may be the one wanted.
    if (bucket.compare_exchange_strong(head, added.get(), std::memory_order_acq_rel)) {
      return *added.release();
    }
  }
}

}  // namespace rushlight::gpu
