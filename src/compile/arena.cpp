#include "compile/arena.h"

#include <algorithm>
#include <map>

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
    // Aligned as any tensor is, since kernels may read the whole vector that holds an element.
    constexpr auto kUnit = static_cast<std::int64_t>(CachingAllocator::kAlignment);
    bytes = (bytes + kUnit - 1) / kUnit * kUnit;
    std::optional<std::pair<std::int64_t, std::int64_t>> best;
    std::int64_t end = 0;
    for (const auto& [start, size] : taken_) {
      const std::pair gap(start - end, end);
      if (gap.first >= bytes && (!best || gap < *best)) best = gap;
      end = start + size;
    }
    const std::int64_t start = best ? best->second : end;
    taken_.emplace(start, bytes);
    bytes_ = std::max(bytes_, start + bytes);
    return {id_, start};
  }

  void give_back(Place place) { taken_.erase(place.offset); }

 private:
  BufferId id_;
  std::int64_t bytes_ = 0;
  /// Sizes by offset.
  std::map<std::int64_t, std::int64_t> taken_;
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
        arena_of(id).give_back(*std::exchange(homes[id], std::nullopt));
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
