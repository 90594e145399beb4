#pragma once

// Lays lines side by side, so that the scan and row kernels need only one loop: down the rows of a
// tile, with a different line in each lane. Lines that are neighbours in memory are read where they
// lie; others are transposed through a buffer. Where lines are few, each is cut into parts, which
// then count as lines of their own.

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/function_ref.h"
#include "core/plans/elements.h"
#include "core/plans/lines.h"
#include "cpu/convert.h"
#include "cpu/lane_rows.h"
#include "cpu/strided_copy.h"

namespace rushlight::cpu {

/// Some columns of some slabs. A slab is one part of the `inner` lines with one outer index.
struct Tile {
  static constexpr std::int64_t kMostLanes = 1024;

  /// outer index * parts + part, for the first slab.
  std::int64_t slab = 0;
  std::int64_t slabs = 1;
  /// In elements, as is `offset`.
  std::int64_t slab_pitch = 0;
  std::int64_t column = 0;
  std::int64_t columns = 1;
  std::int64_t offset = 0;
  std::int64_t steps = 1;
  /// The slabs of one column take this many lanes.
  std::int64_t column_pitch = 1;

  std::int64_t lanes() const { return (columns - 1) * column_pitch + slabs; }
  std::int64_t padded_lanes() const { return pad_lanes(lanes()); }
};

class LineTiles {
 public:
  /// Lines are cut in the same places however many threads there are. The threads do decide how
  /// many columns a tile has, up to `most_columns`, which is a multiple of `kLaneUnit`.
  LineTiles(const Lines& lines, std::int64_t longest_part,
            std::int64_t most_columns = Tile::kMostLanes);

  const Lines& lines() const { return lines_; }
  std::int64_t parts() const { return even_parts_ + (rest_ > 0 ? 1 : 0); }
  /// Where in its line a slab starts.
  std::int64_t first_step(std::int64_t slab) const { return slab % parts() * part_length_; }

  /// Shares the tiles among threads.
  void for_each(FunctionRef<void(const Tile&)> visit) const;

 private:
  Tile tile_at(std::int64_t index) const;

  Lines lines_;
  /// Parts of `part_length_`, which one of `rest_` steps may follow.
  std::int64_t even_parts_ = 1;
  std::int64_t part_length_;
  std::int64_t rest_;
  /// Slabs that lie at equal distances: the even parts of an outer index, or else all.
  std::int64_t series_;
  bool transposes_;
  std::int64_t slabs_per_tile_ = 1;
  std::int64_t columns_per_tile_;
  std::int64_t tiles_across_ = 1;
  std::int64_t tiles_per_series_;
};

/// Shows a kernel the rows of one tensor's tile in the dtype that it wants, a block at a time.
class Stage {
 public:
  /// The room for a block that is not read or written where it lies.
  static constexpr std::int64_t kBytes = 16 * Tile::kMostLanes;

  /// A null address makes a stage that gives null rows and does nothing.
  Stage(const LineTiles& tiles, const Tile& tile, const Elements& tensor, ScalarType wanted);

  /// The most rows in a block.
  std::int64_t capacity() const { return capacity_; }

  LaneRows read(std::int64_t first, std::int64_t count);
  /// Where to put the rows from `first` on before calling `write`.
  LaneRows place(std::int64_t first);
  void write(std::int64_t first, std::int64_t count);

 private:
  struct Axes {
    CopyAxis lanes;
    CopyAxis rows;
  };

  /// For a copy from the tensor to the buffer.
  Axes axes(std::int64_t count) const;
  std::byte* address(std::int64_t step) const { return data_ + step * inner_ * size_; }

  const Tile& tile_;
  std::byte* data_;
  std::int64_t inner_;
  ScalarType dtype_;
  ScalarType wanted_;
  std::int64_t size_;
  bool is_direct_;
  std::int64_t capacity_;
  alignas(64) std::byte gathered_[kBytes];
  alignas(64) std::byte converted_[kBytes];
};

/// A state of several words for each part of each line. Each word has a plane, with a row of padded
/// lanes for each slab.
class PartStates {
 public:
  PartStates(const LineTiles& tiles, std::int64_t words, std::int64_t word_bytes);

  /// The states from this slab on. The result's rows are the planes.
  LaneRows at(std::int64_t slab) const { return {data_.get() + slab * slab_bytes(), plane_bytes_}; }
  std::int64_t slab_bytes() const { return lanes_ * word_bytes_; }

  /// These copy between here and the lanes of a tile.
  void put(const Tile& tile, LaneRows states) const;
  void get(const Tile& tile, LaneRows states) const;

 private:
  std::int64_t words_;
  std::int64_t word_bytes_;
  std::int64_t lanes_;
  std::int64_t plane_bytes_;
  std::unique_ptr<std::byte[]> data_;
};

}  // namespace rushlight::cpu
