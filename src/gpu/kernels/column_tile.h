#pragma once

// Columns in the registers of a team, for reflectors to act on.
//
// The team is a grid of threads, over which rows and columns are dealt out in turn. So all threads
// keep working as a factorisation leaves the first rows and columns behind, and those that share a
// column are neighbours, which add up its inner products by shuffles.

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "core/function_ref.h"
#include "gpu/backend.h"
#include "gpu/kernels/teams.h"
#include "math/reflector.h"

namespace rushlight::gpu {

struct ColumnTiling {
  int row_threads;
  int column_threads;
  /// In each thread.
  int rows;
  int columns;

  int height() const { return row_threads * rows; }
  int width() const { return column_threads * columns; }
  int group_size() const { return std::max(row_threads * column_threads, 64); }
  Team team() const { return {row_threads * column_threads, group_size()}; }
};

/// A thread's entry (i, j) is in `row(i)` and `column(j)` of the tile. Every thread of the group
/// must reach each call that exchanges values.
template <class T>
class ColumnTile {
 public:
  using Entry = Traced<T>;
  /// A thread's part of a column.
  using Line = std::vector<Entry>;

  explicit ColumnTile(const ColumnTiling& tiling)
      : tiling_(tiling),
        team_(tiling.team()),
        pitch_((static_cast<int>(divide_up(tiling.rows, kRun)) | 1) * kRun),
        board_(team_.per_group() * board_size()),
        origin_(team_.place() * board_size()),
        cluster_(device_limits().subgroup_shuffle
                     ? std::min(tiling.row_threads, device_limits().subgroup_size)
                     : tiling.row_threads),
        subtotals_(team_.group_size / cluster_ * tiling.columns * kWordsIn<Entry>),
        entries_(tiling.columns, std::vector<Variable<Entry>>(tiling.rows)) {}

  static Entry constant(int value) { return math::from_real<Entry>(math::Part<Entry>(value)); }
  static Entry identity(U32 row, U32 column) {
    return select(row == column, constant(1), constant(0));
  }

  U32 row(U32 i) const { return team_.rank() % tiling_.row_threads + i * tiling_.row_threads; }
  U32 column(int j) const {
    return team_.rank() / tiling_.row_threads + j * tiling_.column_threads;
  }

  Line line(int j) const { return values_of(entries_[j]); }
  void set(int i, int j, const Entry& value) { entries_[j][i] = value; }

  /// Replaces each entry by what `function` makes of it.
  void transform(FunctionRef<Entry(U32 row, U32 column, const Entry& entry)> function) {
    for (int j = 0; j < tiling_.columns; ++j) {
      for (int i = 0; i < tiling_.rows; ++i) set(i, j, function(row(i), column(j), entries_[j][i]));
    }
  }

  /// Where the tile lies in a batch of matrices, and how much of it is inside.
  struct Window {
    U32 member;
    U32 first_column;
    U32 rows;
    U32 columns;
  };

  /// What lies outside becomes zero.
  void read(const MatricesArgument<const T>& matrices, const Window& window) {
    transform([&](U32 i, U32 j, const Entry&) {
      const Entry entry = matrices.load(window.member, smaller(i, window.rows - 1),
                                        window.first_column + smaller(j, window.columns - 1));
      return select((i < window.rows) & (j < window.columns), entry, constant(0));
    });
  }

  void write(const MatricesArgument<T>& matrices, const Window& window, bool upper = false) const {
    for (int j = 0; j < tiling_.columns; ++j) {
      when(column(j) < window.columns, [&] {
        for (int i = 0; i < tiling_.rows; ++i) {
          const Entry entry =
              select((row(i) > column(j)) & upper, constant(0), entries_[j][i].get());
          when(row(i) < window.rows, [&] {
            matrices.at(window.member, row(i), window.first_column + column(j)).store(0, entry);
          });
        }
      });
    }
  }

  // One column at a time, with one more number, passes through a board in shared memory.

  void post(U32 row, const Entry& entry) const { board_.store(place_of(row), entry); }
  void post_line(int j, int first_row) const {
    Line entries = line(j);
    entries.resize(whole_runs(tiling_.rows));
    const int first = first_row / kRun * kRun;
    store_runs(board_, own_place() + first, std::span(entries).subspan(first), kRun);
  }
  void post_extra(const Entry& entry) const { board_.store(extra_place(), entry); }

  Entry posted(U32 row) const { return board_.load(place_of(row)); }
  /// Entries before `first_row` have any value.
  Line posted_line(int first_row) const {
    const int first = first_row / kRun * kRun;
    Line entries = load_runs(board_, own_place() + first, whole_runs(tiling_.rows) - first, kRun);
    entries.insert(entries.begin(), first, Entry());
    entries.resize(tiling_.rows);
    return entries;
  }
  Entry posted_extra() const { return board_.load(extra_place()); }

  void synchronize() const { team_.synchronize(); }

  /// Combines each of a few values over the threads that share a column, which all get the same
  /// bits.
  template <class V, class Combine>
  std::vector<V> over_rows(std::vector<V> values, Combine combine) const {
    const auto exchange = [&](int threads) {
      for (int mask = 1; mask < threads; mask *= 2) {
        for (V& value : values) value = combine(value, shuffle_xor(value, mask, cluster_));
      }
    };
    exchange(cluster_);
    const int clusters = tiling_.row_threads / cluster_;
    if (clusters == 1) return values;
    // Unlike `Team::sum`, this spends its barriers once for all values.
    const auto place = [&](std::size_t j, U32 cluster) {
      return (cluster + static_cast<int>(j) * (team_.group_size / cluster_)) * kWordsIn<V>;
    };
    when(thread_index() % cluster_ == 0, [&] {
      for (std::size_t j = 0; j < values.size(); ++j) {
        subtotals_.store(place(j, thread_index() / cluster_), to_words<V>({&values[j], 1}));
      }
    });
    barrier();
    const int readers = std::clamp(clusters / 4, 1, cluster_);
    const int share = clusters / readers;
    const U32 first =
        thread_index() / tiling_.row_threads * clusters + thread_index() % readers * share;
    for (std::size_t j = 0; j < values.size(); ++j) {
      const auto parts = all_from_words<V>(subtotals_.load(place(j, first), share * kWordsIn<V>));
      values[j] = std::accumulate(parts.begin() + 1, parts.end(), parts[0], combine);
    }
    barrier();
    exchange(readers);
    return values;
  }

  /// The entries from (`first_row`, `first_column`) on, in the tile's columns from `begin` on.
  struct Corner {
    int first_row = 0;
    int first_column = 0;
    U32 begin = 0;
  };

  /// Multiplies by I - tau v v^H. Columns that the corner leaves out are in `first_column`.
  void reflect(const Line& v, const Entry& tau, const Corner& corner = {}) {
    std::vector<Entry> sums;
    for (int j = corner.first_column; j < tiling_.columns; ++j) {
      Entry sum = constant(0);
      for (int i = corner.first_row; i < tiling_.rows; ++i) {
        sum = math::add_inner_term(sum, v[i], entries_[j][i].get());
      }
      sums.push_back(sum);
    }
    sums = over_rows(sums, [](const Entry& a, const Entry& b) { return a + b; });
    sums[0] = select(column(corner.first_column) < corner.begin, constant(0), sums[0]);
    for (int j = corner.first_column; j < tiling_.columns; ++j) {
      const Entry factor = sums[j - corner.first_column] * -tau;
      for (int i = corner.first_row; i < tiling_.rows; ++i) {
        set(i, j, math::multiply_add(factor, v[i], entries_[j][i].get()));
      }
    }
  }

 private:
  static constexpr int kRun = kVectorLength<T>;

  static int whole_runs(int count) { return static_cast<int>(divide_up(count, kRun)) * kRun; }
  int board_size() const { return tiling_.row_threads * pitch_ + kRun; }
  U32 place_of(U32 row) const {
    return origin_ + row % tiling_.row_threads * pitch_ + row / tiling_.row_threads;
  }
  U32 own_place() const { return origin_ + row(0) * pitch_; }
  U32 extra_place() const { return origin_ + tiling_.row_threads * pitch_; }

  ColumnTiling tiling_;
  Team team_;
  /// An odd number of runs, so that neighbouring threads use different banks.
  int pitch_;
  Shared<Entry> board_;
  U32 origin_;
  /// The threads of a column that can shuffle among themselves.
  int cluster_;
  SharedWords subtotals_;
  std::vector<std::vector<Variable<Entry>>> entries_;
};

}  // namespace rushlight::gpu
