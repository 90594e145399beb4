#pragma once

// The kernels of a radix sort. Each launch covers at most `kIndexLimit` elements, in contiguous
// rows. An element's origin is its position in the row that the caller gave.

#include <cstddef>
#include <cstdint>

#include "gpu/kernels/radix_tile.h"

namespace rushlight::gpu {

/// Arguments: the rows that a kernel reads.
struct SortSource {
  Argument<const std::byte*> elements;
  /// Null if each element is still at its origin.
  Argument<const std::uint32_t*> origins;
  Argument<std::uint32_t> length;
  /// See `TileShape::digit`.
  Argument<std::uint32_t> flip;
};

/// Arguments: where `count` ranks of each row go, from `first` on. Any address may be null.
struct SortTarget {
  Argument<std::byte*> elements;
  Argument<std::uint32_t*> origins;
  /// The origins as int64.
  Argument<std::uint64_t*> indices;
  Argument<std::uint32_t> first;
  Argument<std::uint32_t> count;
};

/// Sorts the rows of a tile outright. It holds no more rows than a digit has values, so that one
/// more pass, by row, brings each together again.
struct SortTiles {
  TileShape shape;

  struct Arguments {
    SortSource source;
    SortTarget target;
    Divisor length;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> rows_per_tile;
    Argument<std::uint32_t> key_passes;
  };

  int group_size() const { return shape.threads; }
  void trace(const Arguments& arguments) const;
};

/// Finds, without sorting, the element of one rank in each stretch of a row. Groups along x take
/// the stretches of a row, and along y the rows.
struct SelectInStretches {
  enum class Goal : std::uint16_t {
    /// The first `needed` in order, or all if the stretch has fewer. They keep their present order.
    Leaders,
    /// Only the last of those. For this and the next two, a row is one stretch.
    Rank,
    Median,
    MedianOfNumbers,
  };

  TileShape shape;
  Goal goal = Goal::Leaders;

  struct Arguments {
    SortSource source;
    SortTarget target;
    Argument<std::uint32_t> stretch_length;
    Argument<std::uint32_t> needed;
    Argument<std::uint32_t> key_passes;
  };

  int group_size() const { return shape.threads; }
  void trace(const Arguments& arguments) const;
};

/// Counts the values of one digit in each tile, into [rows, tiles, digit values]. Groups along x
/// take the tiles of a row, and along y the rows.
struct CountDigits {
  TileShape shape;

  struct Arguments {
    SortSource source;
    Argument<std::uint32_t*> counts;
    Argument<std::uint32_t> tiles;
    Argument<std::uint32_t> pass;
  };

  int group_size() const { return shape.threads; }
  void trace(const Arguments& arguments) const;
};

/// Orders each row by that digit, given the running sums of those counts along the tiles.
struct ScatterByDigit {
  TileShape shape;
  /// Otherwise the origins are neither read nor written.
  std::uint16_t moves_origins = 0;

  struct Arguments {
    CountDigits::Arguments counted;
    SortTarget target;
  };

  int group_size() const { return shape.threads; }
  void trace(const Arguments& arguments) const;
};

}  // namespace rushlight::gpu
