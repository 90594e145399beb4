#include "compile/arena.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/caching_allocator.h"

namespace rushlight::tracing {
namespace {

/// Gives each buffer the smallest gap that holds it.
class Arena {
 public:
  explicit Arena(BufferId id) : id_(id) {}

  BufferId id() const { return id_; }
  std::int64_t bytes() const { return bytes_; }

  Place take(std::int64_t bytes) {
    bytes = rounded(bytes);
    const auto best = by_size_.lower_bound({bytes, 0});
    if (best == by_size_.end()) {
      end_ += bytes;
      bytes_ = std::max(bytes_, end_);
      return {id_, end_ - bytes};
    }
    const auto [size, start] = *best;
    close(gaps_.find(start));
    if (size > bytes) open(start + bytes, size - bytes);
    return {id_, start};
  }

  void give_back(Place place, std::int64_t bytes) {
    std::int64_t start = place.offset;
    std::int64_t end = start + rounded(bytes);
    if (const auto after = gaps_.find(end); after != gaps_.end()) end += close(after);
    if (auto before = gaps_.lower_bound(start); before != gaps_.begin()) {
      --before;
      if (before->first + before->second == start) start -= close(before);
    }
    if (end == end_) {
      end_ = start;
    } else {
      open(start, end - start);
    }
  }

 private:
  /// Sizes by offset.
  using Gaps = std::map<std::int64_t, std::int64_t>;

  /// Aligned as any tensor is, since kernels may read the whole vector that holds an element.
  static std::int64_t rounded(std::int64_t bytes) {
    constexpr auto kUnit = static_cast<std::int64_t>(CachingAllocator::kAlignment);
    return (bytes + kUnit - 1) / kUnit * kUnit;
  }

  void open(std::int64_t start, std::int64_t size) {
    gaps_.emplace(start, size);
    by_size_.emplace(size, start);
  }

  /// Returns its size.
  std::int64_t close(Gaps::iterator gap) {
    const auto [start, size] = *gap;
    by_size_.erase({size, start});
    gaps_.erase(gap);
    return size;
  }

  BufferId id_;
  std::int64_t bytes_ = 0;
  /// Of the last buffer in use.
  std::int64_t end_ = 0;
  Gaps gaps_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
};

}  // namespace

std::vector<BufferId> lay_out_arenas(Program& program) {
  std::vector<std::size_t> last_use(program.buffers.size());
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    for (const Access& access : accesses_of(program.steps[i])) last_use[access.place.buffer] = i;
  }

  std::vector<Arena> arenas;
  const auto arena_of = [&](BufferId buffer) -> Arena& {
    const Device device = program.buffers[buffer].device;
    for (Arena& arena : arenas) {
      if (program.buffers[arena.id()].device == device) return arena;
    }
    program.buffers.push_back({device, 0});
    return arenas.emplace_back(static_cast<BufferId>(program.buffers.size() - 1));
  };

  std::vector<std::optional<Place>> homes(program.buffers.size());
  for (std::size_t i = 0; i < program.steps.size(); ++i) {
    const Accesses accesses = accesses_of(program.steps[i]);
    move_places(program.steps[i], [&](const Access& access) {
      const auto [id, offset] = access.place;
      if (program.buffers[id].role != Buffer::Role::Temporary) return access.place;
      Arena& arena = arena_of(id);
      if (!homes[id]) homes[id] = arena.take(program.buffers[id].bytes);
      return Place{arena.id(), homes[id]->offset + offset};
    });
    for (const Access& access : accesses) {
      const BufferId id = access.place.buffer;
      if (homes[id] && last_use[id] == i)
        arena_of(id).give_back(*std::exchange(homes[id], std::nullopt), program.buffers[id].bytes);
    }
  }

  std::vector<BufferId> ids;
  for (const Arena& arena : arenas) {
    program.buffers[arena.id()].bytes = arena.bytes();
    ids.push_back(arena.id());
  }
  return ids;
}

}  // namespace rushlight::tracing
