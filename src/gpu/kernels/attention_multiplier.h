#pragma once

// The products of attention's tiles.
//
// A group owns some lines of a head, which are queries or keys, and walks over the others in
// blocks. Either side has two matrices: the queries or keys themselves, and then the gradient of
// the result or the values. Matrices in the same position form a pair, with rows of one width.

#include <memory>
#include <optional>

#include "gpu/kernels/attention_parts.h"
#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {

/// Part of a key.
struct AttentionTiling {
  ScalarType dtype;
  bool on_warp_matrices;
  /// Whether `has_vector_rows`.
  bool aligned;
  std::uint8_t own_lines;
  std::uint8_t block_lines;
  /// The columns of each pair that a group has sums for.
  std::array<std::uint8_t, 2> widths;
  /// On warp matrices, the vectors in a row of each pair.
  std::array<std::uint8_t, 2> row_vectors = {};
};

// A pass has sums for one pair or for both.

/// None if they do not suit the plan.
std::optional<AttentionTiling> tiling_on_warp_matrices(const Limits& limits,
                                                       const AttentionPlan& plan, int summed_pairs);
AttentionTiling tiling_in_threads(const Limits& limits, const AttentionPlan& plan,
                                  std::int64_t own_lines, int summed_pairs);
/// At most, in a thread and for one block.
std::int64_t iterations_in_threads(const AttentionPlan& plan);

struct TileOperands {
  struct Side {
    /// The last line stands in for those beyond it.
    U64 address(int pair, U32 line) const { return rows[pair].address(smaller(line, lines - 1)); }

    std::array<HeadRows, 2> rows;
    U32 lines;
  };

  Side own;
  Side other;
  std::array<U32, 2> widths;
  U32 first_own_line;
  /// The group's sums start at this multiple of the tiling's widths.
  U32 column_block;
};

/// Where a thread's numbers lie in the group's tiles, which have a row for each own line. A team
/// shares some rows. Consecutive rows of a thread, and consecutive pairs of its columns of scores,
/// are 8 apart, as dropout needs.
struct TileLayout {
  static constexpr int kStep = AttentionDropout::kSide / 2;

  U32 row(int i) const { return first_row + kStep * i; }
  U32 column(int j) const {
    const int run = kStep / team;
    return rank * run + (j / (2 * run) * 2 * kStep + j / 2 % run + j % 2 * kStep);
  }
  U32 sum_column(int j) const {
    return rank * sum_run + (j / sum_run * sum_run * team + j % sum_run);
  }

  /// Every thread of the team gets the result.
  template <class V, class Combine>
  V across_row(V value, Combine combine) const {
    for (int mask = spacing; mask < team * spacing; mask *= 2) {
      value = combine(value, shuffle_xor(value, mask, team * spacing));
    }
    return value;
  }

  int team;
  /// From one thread of a team to the next.
  int spacing;
  int rows;
  /// Of scores.
  int columns;
  /// The sums that lie side by side.
  int sum_run;
  U32 rank;
  U32 first_row;
};

/// A thread's part of a tile, row after row.
template <class Entry>
class ThreadTile {
 public:
  ThreadTile(int rows, int columns) : columns_(columns), entries_(rows * columns) {}

  int columns() const { return columns_; }
  Entry& operator()(int row, int column) { return entries_[row * columns_ + column]; }
  const Entry& operator()(int row, int column) const { return entries_[row * columns_ + column]; }

 private:
  int columns_;
  std::vector<Entry> entries_;
};

/// Every thread of a group of `kGroupSize` makes the same calls.
template <class T>
class TileMultiplier {
 public:
  using Tile = ThreadTile<Value<T>>;
  using Sums = ThreadTile<Variable<Value<T>>>;

  explicit TileMultiplier(const TileLayout& layout) : layout_(layout) {}
  virtual ~TileMultiplier() = default;

  const TileLayout& layout() const { return layout_; }
  /// Zeros.
  virtual Sums make_sums(int pair) const = 0;

  /// Calls `visit` with the first line of each block. The other two members work on that block.
  virtual void walk(U32 begin, U32 end, FunctionRef<void(U32 first)> visit) = 0;
  /// own @ other^T.
  virtual Sums dots(int pair) const = 0;
  /// sums += weights @ other.
  virtual void accumulate(Sums& sums, const Tile& weights, int pair) const = 0;

 private:
  TileLayout layout_;
};

template <class T>
std::unique_ptr<TileMultiplier<T>> multiplier_in_threads(const AttentionTiling& tiling,
                                                         const TileOperands& operands);
std::unique_ptr<TileMultiplier<float>> multiplier_on_warp_matrices(const AttentionTiling& tiling,
                                                                   const TileOperands& operands);

}  // namespace rushlight::gpu
