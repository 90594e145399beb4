#include "core/plan_cache.h"

#include <iterator>

#include "core/trace_hook.h"

namespace rushlight {
namespace {

/// Recorded work may refer to the entry after the cache has dropped it.
std::shared_ptr<PlanCache::Entry> kept_by_placer(std::shared_ptr<PlanCache::Entry> entry) {
  if (Placer* keeper = placer()) keeper->keep(entry);
  return entry;
}

}  // namespace

std::shared_ptr<PlanCache::Entry> PlanCache::use(const void* type, const Key& key) {
  for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
    if (slot->type != type || slot->key != key) continue;
    slots_.splice(slots_.begin(), slots_, slot);
    return slot->entry;
  }
  return nullptr;
}

std::shared_ptr<PlanCache::Entry> PlanCache::find_or_make(
    const void* type, const Key& key, FunctionRef<std::shared_ptr<Entry>()> make) {
  // The threads of one call come here together, and a search is far shorter than a sleep.
  constexpr int kAttempts = 200;
  std::unique_lock search(mutex_, std::defer_lock);
  for (int attempt = 1; !search.try_lock(); ++attempt) {
    if (attempt < kAttempts) continue;
    search.lock();
    break;
  }
  if (std::shared_ptr<Entry> found = use(type, key)) return kept_by_placer(std::move(found));
  search.unlock();

  std::shared_ptr<Entry> made = kept_by_placer(make());
  if (made->bytes() > kMaxBytes) return made;
  // Destroying an entry may wait for its device, so that happens once the lock is given up.
  std::list<Slot> dropped;
  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<Entry> found = use(type, key)) return kept_by_placer(std::move(found));
  slots_.push_front({type, key, made});
  bytes_ += made->bytes();
  while (slots_.size() > kMaxEntries || bytes_ > kMaxBytes) {
    bytes_ -= slots_.back().entry->bytes();
    dropped.splice(dropped.end(), slots_, std::prev(slots_.end()));
  }
  return made;
}

void PlanCache::clear() {
  std::list<Slot> dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(slots_);
  bytes_ = 0;
}

}  // namespace rushlight
