#pragma once

// A team of threads for each matrix.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/function_ref.h"
#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu {

/// See gpu/builder/group.h for what a team is. Every thread of the group must reach each call that
/// synchronises or exchanges values.
struct Team {
  int size;
  int group_size;

  int per_group() const { return group_size / size; }
  /// This thread in its team, the team in its group, and the team in the grid.
  U32 rank() const { return thread_index() % size; }
  U32 place() const { return size == group_size ? 0 : thread_index() / size; }
  U32 index() const { return group_index() * per_group() + place(); }

  void synchronize() const { team_barrier(size); }

  template <class V>
  V broadcast(const V& value, U32 from) const {
    return shuffle(value, from, size);
  }

  /// Every thread gets the same bits.
  template <class V>
  V sum(const V& value) const {
    return reduce(value, [](const V& a, const V& b) { return a + b; });
  }

  /// If a value is NaN, threads may disagree. The bits of a magnitude have no such fault.
  template <class V>
  V largest(const V& value) const {
    return reduce(value, [](const V& a, const V& b) { return larger(a, b); });
  }

 private:
  template <class V, class Combine>
  V reduce(V value, Combine combine) const {
    const Limits& limits = device_limits();
    const int cluster = limits.subgroup_shuffle ? std::min(size, limits.subgroup_size) : size;
    for (int mask = 1; mask < cluster; mask *= 2) {
      value = combine(value, shuffle_xor(value, mask, cluster));
    }
    if (cluster == size) return value;
    const int clusters = size / cluster;
    const Shared<V> leaders(group_size / cluster);
    when(thread_index() % cluster == 0, [&] { leaders.store(thread_index() / cluster, value); });
    barrier();
    const std::vector<V> parts = leaders.load_run(place() * clusters, clusters);
    barrier();
    value = parts[0];
    for (int i = 1; i < clusters; ++i) value = combine(value, parts[i]);
    return value;
  }
};

/// Matrices that a team reads whole, in the order of their memory. `T` is const. A matrix has at
/// least one entry and fewer than `kIndexLimit`.
template <class T>
class TeamMatrices : public MatricesArgument<T> {
  using Entry = Traced<T>;

 public:
  TeamMatrices(const Tensor& matrices) : MatricesArgument<T>(matrices) {
    if (!matrices.defined()) return;
    const MatrixGeometry m = geometry_of(matrices);
    const bool by_rows = m.column_stride <= m.row_stride;
    rows_ = m.rows;
    columns_ = m.columns;
    by_rows_ = by_rows;
    line_length_ = by_rows ? m.columns : m.rows;
  }

  U32 rows() const { return rows_(); }
  U32 columns() const { return columns_(); }

  /// Calls `take` in one of the threads for each entry.
  void read(const Team& team, U32 member,
            FunctionRef<void(U32 row, U32 column, const Entry& entry)> take) const {
    constexpr int kLoadsInFlight = 8;
    const U32 count = rows() * columns();
    loop(team.rank(), count, kLoadsInFlight * team.size, [&](U32 first) {
      std::vector<Place> places;
      std::vector<Entry> entries;
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const Place place = place_of(smaller(first + i * team.size, count - 1));
        places.push_back(place);
        entries.push_back(this->load(member, place.row, place.column));
      }
      for (int i = 0; i < kLoadsInFlight; ++i) {
        when(first + i * team.size < count,
             [&] { take(places[i].row, places[i].column, entries[i]); });
      }
    });
  }

 private:
  struct Place {
    U32 row;
    U32 column;
  };

  Place place_of(U32 position) const {
    const auto [line, within] = line_length_.divide(position);
    const Condition by_rows = by_rows_() != 0;
    return {select(by_rows, line, within), select(by_rows, within, line)};
  }

  Argument<std::uint32_t> rows_;
  Argument<std::uint32_t> columns_;
  Argument<std::uint32_t> by_rows_;
  Divisor line_length_;
};

}  // namespace rushlight::gpu
