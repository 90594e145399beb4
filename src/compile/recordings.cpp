#include "compile/recordings.h"

#include <algorithm>
#include <set>

#include "compile/modes.h"
#include "core/backend.h"
#include "core/trace_hook.h"

namespace rushlight::tracing {
namespace {

constexpr std::size_t kMostVariants = 8;
/// In calls with known addresses. Making a recording costs about as much as this many save.
constexpr int kCostOfEviction = 8;
constexpr int kMostCredit = 16 * kCostOfEviction;
constexpr std::int64_t kLargestWorkspace = std::int64_t{64} << 20;

class Keeper final : public Placer {
 public:
  Keeper(Workspaces& workspaces, std::vector<std::shared_ptr<void>>& owners)
      : workspaces_(workspaces), owners_(owners) {}

  std::byte* place(Device device, std::int64_t bytes) override {
    return device.has_index() && bytes > 0 ? workspaces_.take(device, bytes) : nullptr;
  }
  void keep(std::shared_ptr<void> owner) override { owners_.push_back(std::move(owner)); }

 private:
  Workspaces& workspaces_;
  std::vector<std::shared_ptr<void>>& owners_;
};

}  // namespace

std::byte* Workspaces::take(Device device, std::int64_t bytes) {
  if (bytes > kLargestWorkspace) throw NotRecordable();
  Block* best = nullptr;
  for (Block& block : blocks_) {
    const Storage& storage = *block.storage;
    if (block.is_taken || storage.backend()->device() != device || storage.bytes() < bytes)
      continue;
    if (best == nullptr || storage.bytes() < best->storage->bytes()) best = &block;
  }
  if (best == nullptr) {
    const ModesScope restore(thread_modes);
    thread_modes.placer = nullptr;
    blocks_.push_back({Storage::allocate(device, bytes), false});
    best = &blocks_.back();
  }
  best->is_taken = true;
  return best->storage->data();
}

void Workspaces::reuse() {
  for (Block& block : blocks_) block.is_taken = false;
}

Recordings::Recordings(Device device, std::vector<BufferId> buffers)
    : device_(device), buffers_(std::move(buffers)) {
  std::ranges::sort(buffers_);
  buffers_.erase(std::ranges::unique(buffers_).begin(), buffers_.end());
}

Recordings::Advice Recordings::consider(Bases bases) {
  const auto address_of = [&](BufferId buffer) { return bases[buffer]; };
  const auto known = std::ranges::find_if(variants_, [&](const Variant& variant) {
    return std::ranges::equal(variant.addresses, buffers_, {}, {}, address_of);
  });
  if (known != variants_.end()) {
    std::rotate(known, known + 1, variants_.end());
    is_known_ = true;
    credit_ = std::min(credit_ + 1, kMostCredit);
    return variants_.back().work == nullptr ? Advice::Record : Advice::None;
  }
  if (variants_.size() == kMostVariants) {
    if (credit_ < kCostOfEviction) {
      is_known_ = false;
      return Advice::Rearrange;
    }
    credit_ -= kCostOfEviction;
    // Before its owners go.
    variants_.front().work.reset();
    variants_.erase(variants_.begin());
  }
  std::vector<std::byte*> addresses(buffers_.size());
  std::ranges::transform(buffers_, addresses.begin(), address_of);
  variants_.emplace_back(std::move(addresses));
  is_known_ = true;
  return Advice::None;
}

void Recordings::record(Workspaces& workspaces, FunctionRef<void()> work) {
  variants_.back().owners.clear();
  Keeper keeper(workspaces, variants_.back().owners);
  const Watching watching;
  const ModesScope restore(thread_modes);
  thread_modes.placer = &keeper;
  // Nothing runs yet, so there is nothing to profile.
  thread_modes.observer = nullptr;
  variants_.back().work = backend_for(device_).record(work);
}

std::vector<BufferId> Recordings::restless_buffers() const {
  std::vector<std::size_t> counts;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    std::set<const std::byte*> addresses;
    for (const Variant& variant : variants_) addresses.insert(variant.addresses[i]);
    counts.push_back(addresses.size());
  }
  const std::size_t most = std::ranges::max(counts);
  std::vector<BufferId> restless;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    if (2 * counts[i] > most && counts[i] > 1) restless.push_back(buffers_[i]);
  }
  return restless;
}

}  // namespace rushlight::tracing
