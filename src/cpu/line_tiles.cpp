#include "cpu/line_tiles.h"

#include <algorithm>
#include <cstring>

#include "core/divisions.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// The fewest elements that are worth another thread.
constexpr std::int64_t kGrain = 1 << 15;
/// A tile of short lines takes more of them, up to about this many elements.
constexpr std::int64_t kSmallTile = 2048;
constexpr std::int64_t kShortestPart = 16;
/// Cutting lines costs a second pass, so it stops once there is this much to share among threads.
constexpr std::int64_t kEnoughTiles = 16;
constexpr std::int64_t kMostTiles = 64;
/// Columns are shared among threads in pieces of no fewer than this.
constexpr std::int64_t kFewestColumns = 64;

std::int64_t count_even_parts(const Lines& lines, std::int64_t longest_part) {
  const auto [outer, length, inner] = lines;
  const bool is_narrow = inner < kLaneUnit;
  std::int64_t parts = divide_up(length, longest_part);
  if (length < kLaneUnit * kShortestPart) return parts;

  const std::int64_t tiles =
      is_narrow ? outer / kLaneUnit : outer * divide_up(inner, kFewestColumns);
  const std::int64_t wanted = std::min(outer * length * inner / (4 * kGrain), kMostTiles);
  const bool fills_lanes = outer * inner >= kLaneUnit / 4;
  if (!fills_lanes || (tiles < kEnoughTiles / 4 && wanted >= kEnoughTiles)) {
    parts = std::max(parts, divide_up(wanted, outer) * (is_narrow ? kLaneUnit : 1));
    if (is_narrow) parts = std::max(parts, kLaneUnit);
  }
  return is_narrow && parts > 1 ? pad_lanes(parts) : parts;
}

CopyAxis reversed(CopyAxis axis) {
  std::swap(axis.destination_stride, axis.source_stride);
  return axis;
}

}  // namespace

LineTiles::LineTiles(const Lines& lines, std::int64_t longest_part, std::int64_t most_columns)
    : lines_(lines),
      even_parts_(count_even_parts(lines, longest_part)),
      part_length_(lines.length / even_parts_),
      rest_(lines.length % even_parts_),
      series_(even_parts_ > 1 ? even_parts_ : lines.outer),
      transposes_(lines.inner < kLaneUnit && series_ > lines.inner),
      columns_per_tile_(lines.inner) {
  const std::int64_t inner = lines.inner;
  if (transposes_) {
    const std::int64_t most = std::min(kSmallTile / part_length_, Tile::kMostLanes) / inner;
    slabs_per_tile_ = std::max(most - most % kLaneUnit, kLaneUnit);
  } else if (const std::int64_t whole = inner - inner % kLaneUnit; whole > 0) {
    // The columns beyond the last whole vector are a tile of their own, which is staged.
    const std::int64_t for_threads = divide_up(thread_count(), lines.outer * even_parts_);
    const std::int64_t pieces = round_up(divide_up(whole, most_columns), for_threads);
    columns_per_tile_ = std::max(pad_lanes(divide_up(whole, pieces)), kFewestColumns);
    tiles_across_ = divide_up(whole, columns_per_tile_) + (whole < inner ? 1 : 0);
  }
  tiles_per_series_ = divide_up(series_, slabs_per_tile_) + (rest_ > 0 ? 1 : 0);
}

Tile LineTiles::tile_at(std::int64_t index) const {
  const std::int64_t inner = lines_.inner;
  const std::int64_t across = index % tiles_across_;
  const std::int64_t outer = index / tiles_across_ / tiles_per_series_;
  const std::int64_t first =
      std::min(index / tiles_across_ % tiles_per_series_ * slabs_per_tile_, series_);

  Tile tile;
  tile.slab = outer * parts() + first;
  tile.slabs = std::clamp<std::int64_t>(series_ - first, 1, slabs_per_tile_);
  tile.slab_pitch = part_length_ * inner;
  tile.steps = first < series_ ? part_length_ : rest_;
  tile.columns = inner;
  if (tile.slabs > 1) {
    tile.column_pitch = pad_lanes(tile.slabs);
  } else if (const std::int64_t whole = inner - inner % kLaneUnit; whole > 0) {
    tile.column = std::min(across * columns_per_tile_, whole);
    tile.columns = std::min(columns_per_tile_, (tile.column < whole ? whole : inner) - tile.column);
  }
  tile.offset = outer * lines_.length * inner + first * tile.slab_pitch + tile.column;
  return tile;
}

void LineTiles::for_each(FunctionRef<void(const Tile&)> visit) const {
  const std::int64_t count =
      (even_parts_ > 1 ? lines_.outer : 1) * tiles_per_series_ * tiles_across_;
  if (count == 1) return visit(tile_at(0));
  const std::int64_t elements = slabs_per_tile_ * part_length_ * columns_per_tile_;
  parallel_for(count, divide_up(kGrain, elements), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) visit(tile_at(index));
  });
}

Stage::Stage(const LineTiles& tiles, const Tile& tile, const Elements& tensor, ScalarType wanted)
    : tile_(tile),
      data_(tensor.data == nullptr ? nullptr
                                   : tensor.data + tile.offset * element_size(tensor.dtype)),
      inner_(tiles.lines().inner),
      dtype_(tensor.dtype),
      wanted_(wanted),
      size_(element_size(dtype_)),
      is_direct_(dtype_ == wanted && tile.slabs == 1 && tile.columns % kLaneUnit == 0),
      capacity_(tile.steps) {
  if (data_ == nullptr || is_direct_) return;
  const std::int64_t lanes = tile.padded_lanes();
  capacity_ = std::min(capacity_, kBytes / (lanes * std::max(size_, element_size(wanted))));
  // Spare lanes are computed too, and stray bits could send them down a slow path.
  if (tile.slabs * tile.columns != lanes) std::memset(gathered_, 0, capacity_ * lanes * size_);
}

Stage::Axes Stage::axes(std::int64_t count) const {
  if (tile_.slabs == 1) return {{tile_.columns, 1, 1}, {count, tile_.padded_lanes(), inner_}};
  return {{tile_.slabs, 1, tile_.slab_pitch}, {count * inner_, tile_.column_pitch, 1}};
}

LaneRows Stage::place(std::int64_t first) {
  if (data_ == nullptr) return {};
  if (is_direct_) return {address(first), inner_ * size_};
  return {dtype_ == wanted_ ? gathered_ : converted_, tile_.padded_lanes() * element_size(wanted_)};
}

LaneRows Stage::read(std::int64_t first, std::int64_t count) {
  if (data_ != nullptr && !is_direct_) {
    const auto [lanes, rows] = axes(count);
    find_strided_copy(size_)(gathered_, address(first), lanes, rows);
    if (dtype_ != wanted_) {
      find_converter(dtype_, wanted_)(converted_, gathered_, count * tile_.padded_lanes());
    }
  }
  return place(first);
}

void Stage::write(std::int64_t first, std::int64_t count) {
  if (data_ == nullptr || is_direct_) return;
  if (dtype_ != wanted_) {
    find_converter(wanted_, dtype_)(gathered_, converted_, count * tile_.padded_lanes());
  }
  auto [lanes, rows] = axes(count);
  if (tile_.slabs > 1) std::swap(lanes, rows);
  find_strided_copy(size_)(address(first), gathered_, reversed(lanes), reversed(rows));
}

PartStates::PartStates(const LineTiles& tiles, std::int64_t words, std::int64_t word_bytes)
    : words_(words),
      word_bytes_(word_bytes),
      lanes_(pad_lanes(tiles.lines().inner)),
      plane_bytes_(tiles.lines().outer * tiles.parts() * slab_bytes()),
      data_(std::make_unique<std::byte[]>(words * plane_bytes_)) {}

void PartStates::put(const Tile& tile, LaneRows states) const {
  std::byte* first = at(tile.slab).data + tile.column * word_bytes_;
  for (std::int64_t word = 0; word < words_; ++word) {
    find_strided_copy(word_bytes_)(first + word * plane_bytes_, states.data + word * states.pitch,
                                   {tile.columns, 1, tile.column_pitch}, {tile.slabs, lanes_, 1});
  }
}

void PartStates::get(const Tile& tile, LaneRows states) const {
  const std::byte* first = at(tile.slab).data + tile.column * word_bytes_;
  for (std::int64_t word = 0; word < words_; ++word) {
    find_strided_copy(word_bytes_)(states.data + word * states.pitch, first + word * plane_bytes_,
                                   {tile.columns, tile.column_pitch, 1}, {tile.slabs, 1, lanes_});
  }
}

}  // namespace rushlight::cpu
