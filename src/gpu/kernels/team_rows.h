#pragma once

// Gaussian elimination by a team of threads, each with a row or a few in its registers.
//
// Rows never move: each only keeps track of its position. At each step the thread with the pivot
// puts its row in shared memory. All drop their first entry as they subtract, which keeps the
// pivot's column in the first register: the steps are then alike and can be a loop, where unrolling
// them would take minutes to compile. What is to be kept of that column comes in at the other end.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/function_ref.h"
#include "core/plans/lu_goal.h"
#include "gpu/kernels/pivot_election.h"
#include "gpu/kernels/teams.h"

namespace rushlight::gpu {

/// A key.
struct RowsLayout {
  LuGoal goal;
  /// Whether a goes through shared memory, since neighbours in memory are in one of its rows.
  bool staged;
  std::uint8_t right_sides;
  std::uint8_t vector_length;
  /// The columns of a, rounded up to a multiple of four.
  int capacity;
  int team_size;
  int rows_per_thread;

  int group_size() const { return std::max(team_size, 32); }
  Team team() const { return {team_size, group_size()}; }

  /// Rows shrink as the steps go by, so each stage of them has a narrower loop. Long rows, whose
  /// loops are slow to compile, have long stages.
  static int width_after(int width) {
    const int stage = width > 64 ? 32 : width > 32 ? 16 : 8;
    return (width - 1) / stage * stage;
  }

  int right_side_run() const { return std::min(right_sides, vector_length); }
  /// Half of a at a time is staged. A row there is an odd number of vectors, so that neighbours use
  /// different banks.
  int staging_pitch() const { return (capacity / vector_length | 1) * vector_length; }
  /// A solution needs all pivot rows, whose triangle ends in one that may run on. Otherwise two
  /// places take turns.
  int left_elements() const {
    const int pivot_rows =
        goal == LuGoal::Solution ? capacity * (capacity + vector_length) / 2 + 16 : 2 * capacity;
    return std::max(pivot_rows, staged ? capacity / 2 * staging_pitch() : 0);
  }
  int team_elements() const {
    return ((left_elements() + capacity * right_sides) / vector_length | 1) * vector_length;
  }
};

template <class T>
class TeamRows {
 public:
  using Entry = Traced<T>;
  using Entries = std::vector<Variable<Entry>>;

  struct Row {
    /// Its first position. One that does not exist shadows the last.
    U32 index;
    Condition exists;
    /// As if rows were exchanged; -1 for one that does not exist.
    Variable<I32> position;
    Entries left;
    Entries right;
    /// For an inverse: what it has yet to be divided by.
    Variable<Entry> pivot;
  };

  /// What the team's threads all know of a step.
  struct Step {
    U32 index;
    /// The position that the pivot's row had.
    U32 chosen;
    Entry pivot;
  };

  /// Entries of each row that the elimination has finished with: `entries[i][j]` is in row i of
  /// this thread, and in column `first_column + j` if that is below n.
  struct Finished {
    U32 first_column;
    std::vector<std::vector<Entry>> entries;
  };

  /// For an m by n matrix, where m is at least n.
  TeamRows(const RowsLayout& layout, U32 m, U32 n)
      : layout_(layout),
        team_(layout.team()),
        n_(n),
        memory_(team_.per_group() * layout.team_elements()),
        origin_(team_.place() * layout.team_elements()),
        top_(origin_),
        rows_(layout.rows_per_thread) {
    for (int i = 0; i < layout.rows_per_thread; ++i) {
      const U32 index = team_.rank() + i * team_.size;
      rows_[i].index = smaller(index, m - 1);
      rows_[i].exists = index < m;
      rows_[i].position = select(index < m, cast<std::int32_t>(index), -1);
      rows_[i].left.resize(layout.capacity);
      rows_[i].right.resize(layout.right_sides);
    }
  }

  std::vector<Row>& rows() { return rows_; }

  /// The first `certain` columns exist; the last one stands in for those that do not.
  void read(const MatricesArgument<const T>& a, U32 member, int certain) {
    // Neighbouring threads read neighbours in memory: a row each, or else a column each.
    const auto at = [&](U32 line, U32 within) {
      return (layout_.staged ? a.at(member, within, line) : a.at(member, line, within)).address();
    };
    const U64 stride = at(0, 1) - at(0, 0);
    std::vector<std::vector<Entry>> lines;
    for (Row& row : rows_) {
      std::vector<Entry>& line = lines.emplace_back();
      U64 address = at(row.index, 0);
      for (int i = 1; i <= layout_.capacity; ++i) {
        line.push_back(a.value_of(Pointer<const T>(address).load()));
        address = address + (i < certain ? stride : select(U32(i) < n_, stride, 0));
      }
      if (!layout_.staged) std::ranges::copy(line, row.left.begin());
    }
    if (layout_.staged) {
      for (const int first : {0, layout_.capacity / 2}) take_rows_from_columns(lines, first);
    }
  }

  /// For an inverse this is Gauss-Jordan elimination in place, which leaves as its column j that
  /// whose number the pivot's row of step j had at first.
  std::vector<Finished> eliminate(Condition pivoting, FunctionRef<void(const Step&)> note) {
    PivotElection election(team_, team_.size * layout_.rows_per_thread,
                           layout_.goal == LuGoal::Factors);
    std::vector<Finished> finished;
    U32 begin = 0;
    for (int width = layout_.capacity, narrower = 0; width > 0; width = narrower) {
      narrower = layout_.goal == LuGoal::Inverse ? 0 : RowsLayout::width_after(width);
      const U32 end = larger(n_, narrower) - narrower;
      loop(begin, end, 1, [&](U32 step) {
        const U32 chosen = elect(election, step, pivoting);
        // The row before ran on into this one's place, and others may still be reading it.
        if (layout_.goal == LuGoal::Solution && !election.synchronizes()) team_.synchronize();
        publish(step, chosen, narrower + 1, width - (step - begin));
        note({step, chosen, subtract_pivot_row(step, width)});
        top_ = next_top(step);
      });
      finished.push_back(narrow_to(narrower, n_ - width));
      begin = end;
    }
    return finished;
  }

  /// An entry of U, if the goal is a solution. Below the diagonal it gives some other.
  Entry load_upper(U32 row, U32 column) const { return memory_.load(start_of(row) - row + column); }

  std::vector<Entry> load_right(U32 row) const {
    return load_runs(memory_, start_of_right(row), layout_.right_sides, layout_.right_side_run());
  }
  void store_right(U32 row, const std::vector<Entry>& entries) const {
    store_runs(memory_, start_of_right(row), entries, layout_.right_side_run());
  }

  /// entries -= factor * other, moving each result `shift` places to the left.
  static void subtract(Entries& entries, const Entry& factor, const std::vector<Entry>& other,
                       std::size_t shift) {
    const Entry opposite = -factor;
    for (std::size_t j = shift; j < entries.size(); ++j) {
      entries[j - shift] = math::multiply_add(opposite, other[j], entries[j].get());
    }
  }

 private:
  /// Hands out the half of the rows that starts at `first`.
  void take_rows_from_columns(const std::vector<std::vector<Entry>>& columns, int first) {
    const int count = layout_.capacity / 2;
    const int pitch = layout_.staging_pitch();
    for (std::size_t j = 0; j < rows_.size(); ++j) {
      when(rows_[j].exists, [&] {
        for (int i = 0; i < count; ++i) {
          memory_.store(origin_ + rows_[j].index + i * pitch, columns[j][first + i]);
        }
      });
    }
    team_.synchronize();
    for (int j = first / team_.size; j * team_.size < first + count; ++j) {
      const U32 place = rows_[j].index - first;
      when(place < count, [&] {
        std::ranges::copy(
            load_runs(memory_, origin_ + place * pitch, layout_.capacity, layout_.vector_length),
            rows_[j].left.begin());
      });
    }
    team_.synchronize();
  }

  U32 elect(PivotElection& election, U32 step, Condition pivoting) const {
    std::vector<PivotElection::Candidate> candidates;
    candidates.reserve(rows_.size());
    for (const Row& row : rows_) {
      candidates.push_back({PivotElection::merit_of(row.left[0].get()),
                            cast<std::uint32_t>(row.position.get()),
                            row.position.get() >= cast<std::int32_t>(step)});
    }
    return select(pivoting, election.choose(candidates), step);
  }

  /// Factors come in at the end of each row, from `finished` on, and must have nothing taken from
  /// them. That is never before `earliest`.
  void publish(U32 step, U32 chosen, int earliest, U32 finished) {
    const I32 top = cast<std::int32_t>(step);
    const I32 rising = cast<std::int32_t>(chosen);
    std::vector<Condition> holds;
    Condition holds_any = false;
    for (Row& row : rows_) {
      const I32 position = row.position;
      holds.push_back(position == rising);
      holds_any = holds_any | holds.back();
      row.position = select(holds.back(), top, select(position == top, rising, position));
    }
    // A store costs the same however few threads make it, so all of a thread's rows share one.
    when(holds_any, [&] {
      std::vector<Entry> left = pick(&Row::left, holds);
      for (int j = earliest; layout_.goal == LuGoal::Factors && j < std::ssize(left); ++j) {
        left[j] = select(U32(j) < finished, left[j], Entry());
      }
      store_runs(memory_, top_, left, layout_.vector_length);
      store_right(step, pick(&Row::right, holds));
    });
    team_.synchronize();
  }

  std::vector<Entry> pick(Entries Row::* part, const std::vector<Condition>& holds) const {
    std::vector<Entry> picked = values_of(rows_[0].*part);
    for (std::size_t i = 1; i < rows_.size(); ++i) {
      for (std::size_t j = 0; j < picked.size(); ++j) {
        picked[j] = select(holds[i], (rows_[i].*part)[j].get(), picked[j]);
      }
    }
    return picked;
  }

  /// Returns the pivot.
  Entry subtract_pivot_row(U32 step, int width) {
    const Entry top = memory_.load(top_);
    const math::Pivot<Entry> pivot(top);
    std::vector<Outcome> outcomes;
    outcomes.reserve(rows_.size());
    for (Row& row : rows_)
      outcomes.push_back(outcome_for(row, cast<std::int32_t>(step), top, pivot));
    const std::vector<Entry> left = load_runs(memory_, top_, width, layout_.vector_length);
    const std::vector<Entry> right = load_right(step);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      subtract(rows_[i].left, outcomes[i].factor, left, 1);
      subtract(rows_[i].right, outcomes[i].factor, right, 0);
      if (keeps_columns()) rows_[i].left.back() = outcomes[i].kept;
    }
    return top;
  }

  /// What a step does to a row.
  struct Outcome {
    Entry factor;
    Entry kept;
  };

  bool keeps_columns() const {
    return layout_.goal == LuGoal::Factors || layout_.goal == LuGoal::Inverse;
  }

  Outcome outcome_for(Row& row, I32 step, const Entry& top, const math::Pivot<Entry>& pivot) const {
    const Entry head = row.left[0];
    if (layout_.goal == LuGoal::Inverse) {
      const Condition own = row.position.get() == step;
      const Entry factor = pivot.divide(select(row.exists, head, top));
      row.pivot = select(own, top, row.pivot.get());
      return {select(own, Entry(), factor), select(own, math::from_real<Entry>(1), -factor)};
    }
    // What other rows hold could send the whole subgroup down division's slow path.
    const Condition below = row.position.get() > step;
    const Entry dividend = select(below, head, top);
    if (layout_.goal == LuGoal::Solution) return {pivot.divide(dividend), {}};
    const Entry factor = math::multiplier(dividend, pivot);
    if (layout_.goal == LuGoal::Determinant) return {factor, {}};
    return {select(below, factor, Entry()), select(below, factor, head)};
  }

  Finished narrow_to(int width, U32 first_column) {
    Finished finished;
    for (Row& row : rows_) {
      finished.entries.emplace_back(row.left.begin() + width, row.left.end());
      row.left.resize(width);
    }
    finished.first_column = first_column;
    return finished;
  }

  U32 next_top(U32 step) const {
    if (layout_.goal != LuGoal::Solution) return 2 * origin_ + layout_.capacity - top_.get();
    return top_.get() + layout_.capacity - (step & -layout_.vector_length);
  }

  /// Where a row of the triangle has its diagonal. Each takes whole vectors.
  U32 start_of(U32 row) const {
    const int vector = layout_.vector_length;
    const U32 skipped = row / vector * vector;
    return origin_ + row * layout_.capacity - skipped * (2 * row - skipped - vector) / 2;
  }
  U32 start_of_right(U32 row) const {
    return origin_ + layout_.left_elements() + row * layout_.right_sides;
  }

  const RowsLayout& layout_;
  Team team_;
  U32 n_;
  Shared<Entry> memory_;
  U32 origin_;
  /// Where the pivot's row of the present step is.
  Variable<U32> top_;
  std::vector<Row> rows_;
};

}  // namespace rushlight::gpu
