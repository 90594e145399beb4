#include "core/caching_allocator.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "core/fork_delay.h"
#include "core/sanitizers.h"
#include "core/stream_uses.h"

namespace rushlight {
namespace {

constexpr std::size_t kMiB = 1 << 20;
/// Smaller blocks have segments of their own, so that a long-lived one pins little memory.
constexpr std::size_t kSmallBlock = kMiB;
constexpr std::size_t kSmallSegment = 2 * kMiB;
/// Middling blocks share segments too: drivers limit the count of allocations.
constexpr std::size_t kSharedSegment = 16 * kMiB;
/// Waste that is not worth a call to the source.
constexpr std::size_t kSlack = 64 * kMiB;

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

constexpr std::size_t segment_size_for(std::size_t bytes) {
  if (bytes <= kSmallBlock) return kSmallSegment;
  return bytes <= kSharedSegment / 2 ? kSharedSegment : round_up(bytes, kSmallSegment);
}

/// Whether each block is a whole segment, so that a GPU's memory checker knows its bounds.
bool wants_exact_segments() {
  const char* value = std::getenv("RUSHLIGHT_EXACT_ALLOCATIONS");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace

struct MemoryBlock {
  using Block = MemoryBlock;

  bool in_use = false;
  StreamId stream = 0;
  bool small = false;
  std::size_t size = 0;
  std::byte* address = nullptr;
  /// Its neighbours in the segment.
  mutable const Block* before = nullptr;
  mutable const Block* after = nullptr;
  /// Null unless other streams than its own may use it.
  mutable std::shared_ptr<StreamUses> uses = nullptr;
  /// Links the freed blocks that wait for such uses to end.
  mutable const Block* next_held = nullptr;

  bool is_idle_segment() const { return !in_use && before == nullptr && after == nullptr; }
  auto pool() const { return std::tuple(in_use, stream, small); }

  /// Puts the best fit for a request right after that request.
  bool operator<(const Block& other) const {
    return std::tuple(pool(), size, address) < std::tuple(other.pool(), other.size, other.address);
  }
};

StreamUses& StreamUses::of(const MemoryBlock& block) {
  const auto lock = made_once([] { return ProcessMutex(); }).lock();
  if (block.uses == nullptr) block.uses = std::make_shared<StreamUses>();
  return *block.uses;
}

StreamId stream_of(const MemoryBlock& block) { return block.stream; }

class CachingAllocator::Pools {
 public:
  Pools(MemorySource& source, std::size_t idle_limit, Gauge& reserved)
      : source_(source), idle_limit_(idle_limit), reserved_(reserved) {
    if (dynamic_cast<InheritableSource*>(&source) != nullptr) fork_safety_.emplace(mutex_);
  }

  /// Whether AddressSanitizer follows the blocks, which it can only in the CPU's own memory.
  bool is_sanitized() const { return sanitizer::kChecksAddresses && fork_safety_.has_value(); }

  const Block* allocate(std::size_t bytes, StreamId stream) {
    const Block wanted{.stream = stream, .small = bytes <= kSmallBlock, .size = bytes};
    const std::lock_guard lock(mutex_);
    while (held_ != nullptr && held_->uses->are_over()) let_go(&held_);
    if (const Block* recent = take_recent(wanted)) return recent;
    const Block* block = find_free(wanted);
    if (block == nullptr && let_go_if(&StreamUses::are_over)) block = find_free(wanted);
    if (block == nullptr) block = add_segment(wanted);
    if (block == nullptr && let_go_if(&StreamUses::wait)) {
      block = find_free(wanted);
      if (block == nullptr) block = add_segment(wanted);
    }
    // Emptying the cache has joined the recent blocks, which may have made room in a segment.
    if (block == nullptr) block = find_free(wanted);
    if (block != nullptr) take(*block, bytes);
    return block;
  }

  void free(const Block* block) noexcept {
    if (block->uses != nullptr) return hold(block);
    const std::lock_guard lock(mutex_);
    if (block->small) block = keep_as_recent(block);
    if (block != nullptr) join(block);
  }

  void empty_cache() noexcept {
    const std::lock_guard lock(mutex_);
    let_go_if(&StreamUses::wait);
    release_idle_segments();
  }

 private:
  void hold(const Block* block) noexcept {
    block->uses->mark_ends();
    const std::lock_guard lock(mutex_);
    *std::exchange(held_end_, &block->next_held) = block;
  }

  /// Frees the held block that `link` points to.
  void let_go(const Block** link) noexcept {
    const Block* block = *link;
    *link = std::exchange(block->next_held, nullptr);
    if (*link == nullptr) held_end_ = link;
    block->uses = nullptr;
    join(block);
  }

  /// Returns whether it freed any.
  bool let_go_if(bool (StreamUses::*is_over)() noexcept) noexcept {
    const std::size_t used_before = used_bytes_;
    for (const Block** link = &held_; *link != nullptr;) {
      if (((*link)->uses.get()->*is_over)()) {
        let_go(link);
      } else {
        link = &(*link)->next_held;
      }
    }
    return used_bytes_ != used_before;
  }

  const Block* take_recent(const Block& wanted) noexcept {
    for (const Block*& block : recent_) {
      if (block != nullptr && block->size == wanted.size && block->stream == wanted.stream) {
        return std::exchange(block, nullptr);
      }
    }
    return nullptr;
  }

  /// Returns the block that had to make way, if any.
  const Block* keep_as_recent(const Block* block) noexcept {
    const auto vacant = std::find(recent_.begin(), recent_.end(), nullptr);
    return std::exchange(vacant != recent_.end() ? *vacant : recent_[evictions_++ % recent_.size()],
                         block);
  }

  /// Marks a block as free, and joins it with its free neighbours.
  void join(const Block* block) noexcept {
    used_bytes_ -= block->size;
    change(*block, [](Block& changed) { changed.in_use = false; });
    if (block->after != nullptr && !block->after->in_use) absorb_next(*block);
    if (block->before != nullptr && !block->before->in_use) {
      block = block->before;
      absorb_next(*block);
    }
    if (!block->is_idle_segment()) return;
    idle_bytes_ += block->size;
    if (idle_bytes_ > idle_limit_) release(*block);
  }

  const Block* find_free(const Block& wanted) const {
    const auto best = blocks_.lower_bound(wanted);
    if (best == blocks_.end() || best->pool() != wanted.pool()) return nullptr;
    if (has_exact_segments_ && best->size != wanted.size) return nullptr;
    // A block cut from a far larger segment would keep all of it from being released.
    if (best->is_idle_segment() && best->size / 4 > wanted.size + kSlack) return nullptr;
    return &*best;
  }

  const Block* add_segment(Block segment) {
    // Without this, ever-growing requests would leave an ever-growing trail of idle segments.
    if (idle_bytes_ > peak_used_bytes_ + kSlack) release_idle_segments();

    if (!has_exact_segments_) segment.size = segment_size_for(segment.size);
    // Its node is made first, since nothing may throw between acquiring and recording it.
    auto node = blocks_.extract(blocks_.insert(segment).first);
    std::byte* address = source_.acquire(segment.size);
    if (address == nullptr) {
      release_idle_segments();
      address = source_.acquire(segment.size);
      if (address == nullptr) return nullptr;
    }
    node.value().address = address;
    idle_bytes_ += segment.size;
    reserved_.add(static_cast<std::int64_t>(segment.size));
    return &*blocks_.insert(std::move(node)).position;
  }

  /// Marks the first `bytes` of a free block as used; the rest stays free.
  void take(const Block& block, std::size_t bytes) {
    const std::size_t no_longer_idle = block.is_idle_segment() ? block.size : 0;
    if (block.size > bytes) {
      Block rest = block;
      rest.size -= bytes;
      rest.address += bytes;
      rest.before = &block;
      block.after = &*blocks_.insert(rest).first;
      if (rest.after != nullptr) rest.after->before = block.after;
    }
    change(block, [bytes](Block& changed) {
      changed.in_use = true;
      changed.size = bytes;
    });
    idle_bytes_ -= no_longer_idle;
    used_bytes_ += bytes;
    peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  }

  void absorb_next(const Block& block) noexcept {
    const Block next = *block.after;
    blocks_.erase(next);
    block.after = next.after;
    if (next.after != nullptr) next.after->before = &block;
    change(block, [&next](Block& changed) { changed.size += next.size; });
  }

  void release(const Block& segment) noexcept {
    const auto node = blocks_.extract(segment);
    const std::size_t bytes = node.value().size;
    idle_bytes_ -= bytes;
    reserved_.subtract(static_cast<std::int64_t>(bytes));
    if (is_sanitized()) sanitizer::allow(node.value().address, bytes);
    source_.release(node.value().address, bytes);
  }

  void release_idle_segments() noexcept {
    for (const Block*& block : recent_) {
      if (block != nullptr) join(std::exchange(block, nullptr));
    }
    for (auto next = blocks_.begin(); next != blocks_.end() && !next->in_use;) {
      const Block& block = *next++;
      if (block.is_idle_segment()) release(block);
    }
  }

  /// Edits a block and sorts it anew, without allocating or moving it.
  template <class Edit>
  void change(const Block& block, Edit edit) noexcept {
    auto node = blocks_.extract(block);
    edit(node.value());
    blocks_.insert(std::move(node));
  }

  MemorySource& source_;
  const std::size_t idle_limit_;
  Gauge& reserved_;
  const bool has_exact_segments_ = wants_exact_segments();

  std::mutex mutex_;
  std::optional<HeldAcrossForks> fork_safety_;
  std::set<Block> blocks_;
  /// Small blocks that were just freed but still count as used. A loop asks for the same sizes
  /// again at once, and finding them here saves cutting and joining, which cost a tenth of a GPU
  /// launch.
  std::array<const Block*, 8> recent_ = {};
  std::size_t evictions_ = 0;
  /// Freed blocks that count as used until other streams are done with them, oldest first.
  const Block* held_ = nullptr;
  const Block** held_end_ = &held_;
  std::size_t idle_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_used_bytes_ = 0;
};

CachingAllocator::CachingAllocator(MemorySource& source, std::size_t idle_limit)
    : pools_(std::make_unique<Pools>(source, idle_limit, reserved_)) {}

CachingAllocator::~CachingAllocator() { empty_cache(); }

CachingAllocator::Allocation CachingAllocator::allocate(std::size_t bytes, StreamId stream) {
  const std::size_t guard = pools_->is_sanitized() ? kAlignment : 0;
  const Block* block =
      pools_->allocate(round_up(std::max<std::size_t>(bytes, 1), kAlignment) + guard, stream);
  if (block == nullptr) return {};
  if (pools_->is_sanitized()) {
    sanitizer::forbid(block->address + bytes, block->size - bytes);
    sanitizer::allow(block->address, bytes);
  }
  return {block->address, block};
}

void CachingAllocator::free(const Block* block) noexcept {
  if (pools_->is_sanitized()) sanitizer::forbid(block->address, block->size);
  pools_->free(block);
}

void CachingAllocator::empty_cache() noexcept { pools_->empty_cache(); }

}  // namespace rushlight
