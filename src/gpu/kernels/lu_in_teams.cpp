// Middling matrices: a team of threads holds one in its registers.

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "gpu/kernels/failures.h"
#include "gpu/kernels/lu.h"
#include "gpu/kernels/lu_panels.h"
#include "gpu/kernels/lu_parts.h"
#include "gpu/kernels/team_rows.h"

namespace rushlight::gpu {
namespace {

/// A job is one member with a few of its right-hand sides. Each job factors the matrix anew, which
/// costs less than storing the factors.
std::int64_t jobs_per_member(const LuPlan& plan, const RowsLayout& layout) {
  return plan.goal == LuGoal::Solution ? divide_up(plan.right_sides(), layout.right_sides) : 1;
}

int capacity_for(std::int64_t n) {
  const int unit = n <= 24 ? 4 : n <= 64 ? 8 : 32;
  return static_cast<int>(divide_up(std::max<std::int64_t>(n, 8), unit) * unit);
}

/// The columns that every matrix of this capacity has.
int least_columns(int capacity) {
  int n = capacity;
  while (n > 1 && capacity_for(n - 1) == capacity) --n;
  return n;
}

template <class T>
struct EliminateInTeams : RowsLayout {
  using Entry = Traced<T>;
  using Rows = TeamRows<T>;
  using Row = typename Rows::Row;

  struct Arguments {
    MatricesArgument<const T> a;
    MatricesArgument<const T> b;
    MatricesArgument<T> x;
    DeterminantArgument<T> determinants;
    InfoArgument info;
    Argument<std::uint32_t> n;
    Argument<std::uint32_t> right_sides;
    Argument<std::uint32_t> jobs;
    Divisor jobs_per_member;
  };

  struct Job {
    /// Teams beyond the last job repeat it, and must store nothing.
    Condition exists;
    U32 member;
    U32 first_column;
  };

  void trace(const Arguments& arguments) const {
    const auto [member, part] =
        arguments.jobs_per_member.divide(smaller(team().index(), arguments.jobs() - 1));
    const Job job{team().index() < arguments.jobs(), member, part * right_sides};
    Rows matrix(*this, arguments.n(), arguments.n());
    for (auto& row : matrix.rows()) {
      for (int j = 0; j < right_sides; ++j) {
        const U32 column = smaller(job.first_column + j, arguments.right_sides() - 1);
        row.right[j] = arguments.b.load(job.member, row.index, column);
      }
    }
    matrix.read(arguments.a, job.member, least_columns(capacity));
    if (goal == LuGoal::Determinant) return multiply_pivots(arguments, job, matrix);

    Variable<I32> info;
    const auto finished =
        matrix.eliminate(true, [&](const auto& step) { note_pivot(info, step.pivot, step.index); });
    when(job.exists & (job.first_column == 0) & (team().rank() == 0),
         [&] { arguments.info.report(job.member, info); });
    if (goal == LuGoal::Inverse) return write_inverse(arguments, job, matrix, finished[0]);
    substitute(arguments, job, matrix);
  }

 private:
  void multiply_pivots(const Arguments& arguments, const Job& job, Rows& matrix) const {
    RunningDeterminant<Entry> product;
    matrix.eliminate(
        true, [&](const auto& step) { product.take_pivot(step.pivot, step.chosen != step.index); });
    when(job.exists & (team().rank() == 0),
         [&] { arguments.determinants.store(job.member, product.get()); });
  }

  void write_inverse(const Arguments& arguments, const Job& job, Rows& matrix,
                     const typename Rows::Finished& columns) const {
    // The column that each register stands for, if any.
    const Shared<U32> order(team().per_group() * capacity);
    const U32 origin = team().place() * capacity;
    const U32 unused = capacity - arguments.n();
    for (const auto& row : matrix.rows()) {
      when(row.exists, [&] {
        order.store(origin + unused + cast<std::uint32_t>(row.position.get()), row.index);
      });
    }
    team().synchronize();
    for (int i = 0; i < rows_per_thread; ++i) {
      const auto& row = matrix.rows()[i];
      return_if(!(job.exists & row.exists));
      const Entry scale = math::Pivot<Entry>(row.pivot).divide(math::from_real<Entry>(1));
      const U32 position = cast<std::uint32_t>(row.position.get());
      for (int j = 0; j < capacity; ++j) {
        when(j >= capacity - least_columns(capacity) ? Condition(true) : unused <= j, [&] {
          arguments.x.at(job.member, position, order.load(origin + j))
              .store(0, columns.entries[i][j] * scale);
        });
      }
    }
  }

  /// From here on, a thread's rows are those of the triangular system.
  void substitute(const Arguments& arguments, const Job& job, Rows& matrix) const {
    for (auto& row : matrix.rows())
      std::ranges::copy(matrix.load_right(row.index), row.right.begin());
    team().synchronize();
    for (int last = rows_per_thread - 1; last >= 0; --last) {
      auto& solving = matrix.rows()[last];
      const math::Pivot<Entry> pivot(matrix.load_upper(solving.index, solving.index));
      const U32 end = smaller(arguments.n(), (last + 1) * team_size);
      loop(last * team_size, end, 1, [&](U32 forwards) {
        const U32 step = end - 1 - (forwards - last * team_size);
        const std::vector<Entry> solved = share_solution(step, solving, pivot, matrix);
        const auto subtract_from = [&](Row& row) {
          Rows::subtract(row.right, matrix.load_upper(row.index, step), solved, 0);
        };
        std::ranges::for_each(std::span(matrix.rows()).first(last), subtract_from);
        when(solving.index < step, [&] { subtract_from(solving); });
      });
      write_solution(arguments, job, solving, solution_of(solving, pivot));
    }
  }

  static std::vector<Entry> solution_of(const Row& row, const math::Pivot<Entry>& pivot) {
    std::vector<Entry> solved = values_of(row.right);
    for (Entry& entry : solved) entry = pivot.divide(entry);
    return solved;
  }

  /// Gives the whole team the solution of row `step`, which is the `own` row of one thread.
  std::vector<Entry> share_solution(U32 step, const Row& own, const math::Pivot<Entry>& pivot,
                                    const Rows& matrix) const {
    const Limits& limits = device_limits();
    if (right_sides == 1 && limits.subgroup_shuffle && team_size <= limits.subgroup_size) {
      return {team().broadcast(solution_of(own, pivot)[0], step % team_size)};
    }
    when(own.exists & (own.index == step),
         [&] { matrix.store_right(step, solution_of(own, pivot)); });
    team().synchronize();
    return matrix.load_right(step);
  }

  void write_solution(const Arguments& arguments, const Job& job, const Row& row,
                      const std::vector<Entry>& x) const {
    for (int j = 0; j < right_sides; ++j) {
      const U32 column = job.first_column + j;
      when(job.exists & row.exists & (column < arguments.right_sides()),
           [&] { arguments.x.at(job.member, row.index, column).store(0, x[j]); });
    }
  }
};

std::uint8_t right_sides_per_job(const LuPlan& plan) {
  if (plan.goal != LuGoal::Solution) return 0;
  if (plan.right_sides() == 1) return 1;
  return plan.right_sides() <= 4 || plan.a.element_size() > 8 ? 4 : 8;
}

std::optional<RowsLayout> choose_layout(const LuPlan& plan, const Limits& limits) {
  constexpr int kMaxRowBytes = 512;
  // Within a subgroup, several rows to a thread share the cost of passing on a pivot row.
  const int bytes_per_thread = plan.goal == LuGoal::Solution ? 480 : 320;
  const auto bytes = static_cast<int>(plan.a.element_size());
  if (plan.rows() != plan.columns() || plan.rows() > kMaxRowBytes / bytes) return std::nullopt;
  // The kernel that keeps so many factors would be slow to compile.
  if (plan.goal == LuGoal::Factors && plan.rows() > 64) return std::nullopt;
  // Blocks serve better than a team of many subgroups.
  if (plan.rows() > std::max(32, 4 * limits.subgroup_size)) return std::nullopt;
  const int capacity = capacity_for(plan.rows());
  const bool by_rows = plan.a.stride(kColumnDim) <= plan.a.stride(kRowDim);
  std::optional<RowsLayout> chosen;
  for (auto team = static_cast<int>(std::bit_ceil<unsigned>(capacity));
       3 * team >= capacity && team >= 4; team /= 2) {
    const RowsLayout layout{.goal = plan.goal,
                            .staged = by_rows,
                            .right_sides = right_sides_per_job(plan),
                            .vector_length = static_cast<std::uint8_t>(kVectorBytes / bytes),
                            .capacity = capacity,
                            .team_size = team,
                            .rows_per_thread = static_cast<int>(divide_up(capacity, team))};
    const int shared_bytes =
        layout.team().per_group() * (layout.team_elements() * bytes + capacity * 4) +
        layout.group_size() * PivotElection::kBytesPerThread;
    const bool gains = team <= limits.subgroup_size &&
                       layout.rows_per_thread * capacity * bytes <= bytes_per_thread;
    if (shared_bytes > limits.max_shared_bytes || (chosen && !gains)) break;
    chosen = layout;
  }
  return chosen;
}

}  // namespace

bool lu_suits_teams(const LuPlan& plan, const Limits& limits) {
  const std::optional<RowsLayout> layout = choose_layout(plan, limits);
  if (!layout) return false;
  // Jobs factor the same matrix again and again, which tells once they fill the device.
  const std::int64_t jobs = jobs_per_member(plan, *layout);
  return plan.rows() <= 32 || jobs <= 2 || plan.batch() * jobs <= 1024;
}

void eliminate_in_teams(GpuBackend& backend, const LuPlan& plan, std::byte* signal) {
  const RowsLayout layout = *choose_layout(plan, backend.limits());
  if (plan.goal == LuGoal::Factors) {
    return factor_panel(
        backend, {plan.a, plan.factors, plan.pivots, plan.info, 0, plan.pivoting, signal}, layout);
  }
  const std::int64_t per_member = jobs_per_member(plan, layout);
  const std::int64_t jobs = plan.batch() * per_member;
  const InfoArgument info{plan.info.defined() ? plan.info.data_ptr() : nullptr, signal};
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(
        EliminateInTeams<T>{layout}, {divide_up(jobs, layout.team().per_group())},
        {plan.a, plan.b, plan.x, plan, info, plan.rows(), plan.right_sides(), jobs, per_member});
  });
}

}  // namespace rushlight::gpu
