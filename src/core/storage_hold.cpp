#include "core/storage_hold.h"

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "core/fork_delay.h"
#include "core/tensor_impl.h"

namespace rushlight {
namespace {

/// Holds are few and growth is rare, so a storage spends no field on them.
struct Holds {
  static Holds& get() {
    return made_once([] { return Holds(); });
  }

  std::mutex mutex;
  HeldAcrossForks held{mutex};
  std::unordered_set<const StorageHold*> all;
};

constinit std::atomic<int> hold_count = 0;

}  // namespace

StorageHold::StorageHold(TensorList tensors) {
  for (const Tensor& tensor : tensors) storages_.push_back(&*TensorImpl::of(tensor).storage());
  Holds& holds = Holds::get();
  const std::lock_guard lock(holds.mutex);
  holds.all.insert(this);
  ++hold_count;
}

StorageHold::~StorageHold() {
  Holds& holds = Holds::get();
  const std::lock_guard lock(holds.mutex);
  holds.all.erase(this);
  --hold_count;
}

bool StorageHold::exists_for(const Storage& storage) {
  if (hold_count == 0) return false;
  Holds& holds = Holds::get();
  const std::lock_guard lock(holds.mutex);
  return std::ranges::any_of(holds.all, [&](const StorageHold* hold) {
    return std::ranges::find(hold->storages_, &storage) != hold->storages_.end();
  });
}

}  // namespace rushlight
