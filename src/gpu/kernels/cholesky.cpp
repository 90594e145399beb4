// Cholesky's factorisation: a matrix in a thread or in a team, or else halved until it fits one.

#include "gpu/kernels/cholesky.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/fail.h"
#include "core/plans/triangular.h"
#include "core/qr_parts.h"
#include "gpu/kernels/failures.h"
#include "gpu/kernels/narrowing_steps.h"
#include "gpu/kernels/teams.h"
#include "gpu/kernels/thread_matrices.h"
#include "math/small_triangular.h"

namespace rushlight::gpu {
namespace {

template <class T>
struct CholeskyArguments {
  MatricesArgument<T> factor;
  MatricesArgument<const T> a;
  InfoArgument info;
  Argument<std::uint32_t> batch;
  Argument<std::uint32_t> n;
  /// The columns before these, if they are a block of larger matrices.
  Argument<std::uint32_t> skipped;

  CholeskyArguments(const CholeskyPlan& plan, std::byte* signal, std::int64_t first_column = 0)
      : factor(plan.factor),
        a(plan.a),
        info{plan.info.data_ptr(), signal},
        batch(plan.a.size(kBatchDim)),
        n(plan.a.size(kRowDim)),
        skipped(first_column) {}
};

template <class T>
struct CholeskyInThreads {
  using Arguments = CholeskyArguments<T>;

  ThreadLayout factor;
  ThreadLayout a;

  static int group_size() { return ThreadMatrices::kGroupSize; }

  void trace(const Arguments& arguments) const {
    ThreadMatrices mine(arguments.batch());
    std::vector<Traced<T>> entries = mine.read(a, arguments.a);
    const I32 info = cast<std::int32_t>(math::factor_cholesky(entries.data(), a.rows, a.rows));
    mine.write<T>(factor, arguments.factor, entries);
    when(mine.exists(), [&] { arguments.info.report(mine.member(), info); });
  }
};

/// Each thread holds a line of the triangle in its registers, and makes that row of the factor. At
/// each step the pivot's column goes round through shared memory. The factor may replace the input.
template <class T>
struct CholeskyInTeams {
  using Entry = Traced<T>;
  using Line = std::vector<Variable<Entry>>;
  using Arguments = CholeskyArguments<T>;

  Team team;
  int capacity;
  /// Whether the lines are columns rather than rows. Either way, neighbours read neighbours.
  int holds_columns;

  int group_size() const { return team.group_size; }

  void trace(const Arguments& arguments) const {
    const U32 member = smaller(team.index(), arguments.batch() - 1);
    const U32 row = team.rank();
    const Condition has_row = (team.index() < arguments.batch()) & (row < arguments.n());
    Line line = read_line(arguments, member);
    // Steps take two columns by turns, so that one barrier will do for each.
    const int per_team = 2 * capacity + kVectorLength<T>;
    const Shared<Entry> columns(team.per_group() * per_team);
    Variable<U32> info;
    in_narrowing_steps(arguments.n(), capacity, [&](U32 step, int width) {
      const U32 start = team.place() * per_team + step % 2 * capacity;
      const U32 own_place = start + (row - step);
      const Condition active = has_row & (row >= step);
      line.resize(width);
      if (holds_columns) {
        when(row == step, [&] { store_runs(columns, start, values_of(line), kVectorLength<T>); });
      } else {
        when(active, [&] { columns.store(own_place, line[0]); });
      }
      team.synchronize();
      Variable<Entry> result;
      when(active, [&] {
        const std::vector<Entry> column = load_runs(columns, start, width, kVectorLength<T>);
        const math::CholeskyPivot<Entry> pivot(column[0]);
        const Entry below = pivot.divide(holds_columns ? columns.load(own_place) : line[0].get());
        result = select(row == step, pivot.root(), below);
        info = select(pivot.fails() & (info.get() == 0), arguments.skipped() + step + 1, info);
        subtract(line, pivot.divide(below), column);
      });
      when(has_row, [&] { arguments.factor.at(member, row, step).store(0, result); });
    });
    when(has_row & (row == arguments.n() - 1),
         [&] { arguments.info.report(member, cast<std::int32_t>(info.get())); });
  }

 private:
  /// What lies outside the triangle is never used, so the nearest entry within stands in for it.
  Line read_line(const Arguments& arguments, U32 member) const {
    const U32 last = arguments.n() - 1;
    const U32 own = smaller(team.rank(), last);
    Line line(capacity);
    for (int i = 0; i < capacity; ++i) {
      line[i] = holds_columns ? arguments.a.load(member, larger(smaller(last, i), own), own)
                              : arguments.a.load(member, own, smaller(own, i));
    }
    return line;
  }

  /// Takes the step's outer product from the line, and drops the first entry.
  void subtract(Line& line, const Entry& multiplier, const std::vector<Entry>& column) const {
    const Entry opposite = -(holds_columns ? math::conj(multiplier) : multiplier);
    for (std::size_t i = 1; i < line.size(); ++i) {
      line[i - 1] =
          multiply_add(opposite, holds_columns ? column[i] : math::conj(column[i]), line[i].get());
    }
  }
};

/// A group takes a strip of columns. Each finds the first failure for itself, and what another may
/// have written meanwhile does not change which that is.
template <class T>
struct FinishCholesky {
  using Entry = Traced<T>;
  using Real = math::Part<Entry>;
  using Arguments = CholeskyArguments<T>;

  static constexpr int kStrip = 32;

  static int group_size() { return 128; }

  void trace(const Arguments& arguments) const {
    const U32 member = group_index(1);
    const U32 n = arguments.n();
    const U32 sound = count_sound_rows(arguments, member);
    const U32 first = group_index() * kStrip;
    const U32 end = smaller(first + kStrip, n);
    const Entry nan = math::from_real<Entry>(math::Format<Real>::kNan);
    loop(thread_index(), select(sound < n, n, end), group_size(), [&](U32 row) {
      for (int j = 0; j < kStrip; ++j) {
        const U32 column = first + j;
        when((column < end) & ((row < column) | (row >= sound)), [&] {
          arguments.factor.at(member, row, column).store(0, select(row < column, Entry(), nan));
        });
      }
    });
    when((global_index() == 0) & (sound < n),
         [&] { arguments.info.report(member, cast<std::int32_t>(sound + 1)); });
  }

 private:
  static U32 count_sound_rows(const Arguments& arguments, U32 member) {
    const U32 n = arguments.n();
    const U32 reported = cast<std::uint32_t>(arguments.info.positions().load(member));
    Variable<U32> spoiled(select(reported == 0, U32(0), n + 1 - reported));
    loop(thread_index(), n, group_size(), [&](U32 i) {
      const Real root = math::real_part(arguments.factor.at(member, i, i).load());
      spoiled = larger(spoiled.get(), select(root > 0, U32(0), n - i));
    });
    return n - Team{group_size(), group_size()}.largest(spoiled.get());
  }
};

/// A line takes up to 128 registers. Devices with narrow subgroups have fewer.
std::int64_t most_rows_in_team(const Tensor& a, const Limits& limits) {
  return (limits.subgroup_size >= 32 ? 512 : 256) / a.element_size();
}

/// That kernel is compiled for each size, which only a large batch repays.
bool suits_threads(const Tensor& a) {
  constexpr std::int64_t kMaxMatrixBytes = 576;
  const std::int64_t n = a.size(kRowDim);
  return a.size(kBatchDim) >= 256 && n <= 10 && n * n * a.element_size() <= kMaxMatrixBytes;
}

void factor_in_threads(GpuBackend& backend, const CholeskyPlan& plan, std::byte* signal) {
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    const CholeskyInThreads<T> kernel{thread_layout(plan.factor), thread_layout(plan.a)};
    backend.launch(kernel, {ceil_div(plan.a.size(kBatchDim), kernel.group_size())}, {plan, signal});
  });
}

void factor_in_teams(GpuBackend& backend, const CholeskyPlan& plan, std::byte* signal,
                     std::int64_t first_column = 0) {
  const Tensor& a = plan.a;
  const auto n = static_cast<unsigned>(a.size(kRowDim));
  const int size = std::max<int>(std::bit_ceil(n), kNarrowestStep);
  const Team team{size, std::max(size, 64)};
  const int capacity = size >= 32 && static_cast<int>(n) <= size / 4 * 3 ? size / 4 * 3 : size;
  const bool holds_columns = a.stride(kColumnDim) < a.stride(kRowDim);
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(CholeskyInTeams<T>{team, capacity, holds_columns},
                   {ceil_div(a.size(kBatchDim), team.per_group())}, {plan, signal, first_column});
  });
}

/// Makes the factor's columns from `begin` up to `end`, on and below the diagonal, from those of
/// `source`, from which the earlier columns' products have been taken.
void factor_columns(GpuBackend& backend, const CholeskyPlan& plan, const Tensor& source,
                    std::int64_t begin, std::int64_t end) {
  const Tensor& factor = plan.factor;
  const std::int64_t n = factor.size(kRowDim);
  const auto block = [](const Tensor& matrices, std::int64_t top, std::int64_t bottom,
                        std::int64_t left, std::int64_t right) {
    return section(section(matrices, kRowDim, top, bottom), kColumnDim, left, right);
  };
  // Products and solutions are stored by rows, so both are asked for transposed.
  const auto across = [&](const Tensor& matrices, std::int64_t top, std::int64_t left,
                          std::int64_t right) {
    return transposed(block(matrices, top, n, left, right));
  };
  const std::int64_t most = most_rows_in_team(factor, backend.limits());
  if (end - begin <= most) {
    const Tensor square = block(factor, begin, end, begin, end);
    factor_in_teams(backend, {square, plan.info, block(source, begin, end, begin, end)}, nullptr,
                    begin);
    if (end == n) return;
    backend.solve_triangular({.x = across(factor, end, begin, end),
                              .a = with_opposite_conj(square),
                              .b = across(source, end, begin, end)});
    return;
  }
  const std::int64_t middle = begin + ceil_div(end - begin, most) / 2 * most;
  factor_columns(backend, plan, source, begin, middle);
  backend.matrix_product({.out = across(factor, middle, middle, end),
                          .a = with_opposite_conj(block(factor, middle, end, begin, middle)),
                          .b = across(factor, middle, begin, middle),
                          .bias = across(source, middle, middle, end),
                          .alpha = -1,
                          .beta = 1});
  factor_columns(backend, plan, factor, middle, end);
}

}  // namespace

void finish_cholesky(GpuBackend& backend, const CholeskyPlan& plan, std::byte* signal) {
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    const std::int64_t strips = ceil_div(plan.a.size(kRowDim), FinishCholesky<T>::kStrip);
    backend.launch(FinishCholesky<T>(), {strips, plan.a.size(kBatchDim)}, {plan, signal});
  });
}

bool factor_cholesky(GpuBackend& backend, const CholeskyPlan& plan) {
  const Tensor& a = plan.a;
  if (a.size(kBatchDim) >= kIndexLimit)
    fail<NotImplementedError>("there are {} matrices; a GPU takes fewer than 2^31", a.size(0));
  return watch_for_failures(backend, plan.checked, [&](std::byte* signal) {
    if (suits_threads(a)) {
      factor_in_threads(backend, plan, signal);
    } else if (a.size(kRowDim) <= most_rows_in_team(a, backend.limits())) {
      factor_in_teams(backend, plan, signal);
    } else {
      factor_columns(backend, plan, a, 0, a.size(kRowDim));
      finish_cholesky(backend, plan, signal);
    }
  });
}

}  // namespace rushlight::gpu
