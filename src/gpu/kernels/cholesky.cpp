// Cholesky's factorisation: a matrix in a thread or in a team, or else halved until it fits one.

#include "gpu/kernels/cholesky.h"

#include <algorithm>

#include <vector>

#include "core/fail.h"
#include "core/plans/triangular.h"
#include "core/qr_parts.h"
#include "gpu/kernels/failures.h"
#include "gpu/kernels/powers_of_two.h"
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

/// The team is a square of `side` by `side` threads. The matrix is cut into blocks of that size,
/// and a thread holds its own entry of each on or below the diagonal. At each step the pivot's
/// column goes round through shared memory, of which a thread reads only as many entries as it has
/// rows and columns. The factor may replace the input.
template <class T>
struct CholeskyInTeams {
  using Entry = Traced<T>;
  using Arguments = CholeskyArguments<T>;

  int side;
  int blocks;

  Team team() const { return {side * side, group_size()}; }
  int group_size() const { return std::max(side * side, 64); }

  void trace(const Arguments& arguments) const {
    const U32 member = smaller(team().index(), arguments.batch() - 1);
    const U32 last = arguments.n() - 1;
    // What lies outside the triangle is worked on too, but never reaches what lies inside.
    Held held(blocks, std::vector<Variable<Entry>>(blocks));
    for (int j = 0; j < blocks; ++j) {
      for (int i = j; i < blocks; ++i)
        held[j][i] = arguments.a.load(member, smaller(row(i), last), smaller(column(j), last));
    }
    const Shared<Entry> passed(team().per_group() * 2 * side * pitch());
    Variable<U32> info;
    for (int j = 0; j < blocks; ++j) {
      Variable<Entry> own_pivot;
      const U32 steps = smaller(larger(arguments.n(), j * side) - j * side, side);
      loop(steps, [&](U32 step) {
        const Entry pivot = eliminate(held, passed, j, step);
        own_pivot = select(step == column(0), pivot, own_pivot.get());
        const Condition fails = (info.get() == 0) & !(math::real_part(pivot) > 0);
        info = select(fails, arguments.skipped() + step + (j * side + 1), info);
      });
      when((team().index() == member) & (column(j) <= last),
           [&] { write_column(arguments, held, j, own_pivot); });
    }
    when((team().index() == member) & (team().rank() == 0),
         [&] { arguments.info.report(member, cast<std::int32_t>(info.get())); });
  }

 private:
  /// By columns of blocks.
  using Held = std::vector<std::vector<Variable<Entry>>>;

  static constexpr int kRun = kVectorLength<T>;

  U32 row(int block) const { return team().rank() % side + block * side; }
  U32 column(int block) const { return team().rank() / side + block * side; }

  int whole_runs() const { return static_cast<int>(divide_up(blocks, kRun)); }
  /// An odd number of runs, so that neighbours use different banks.
  int pitch() const { return (whole_runs() | 1) * kRun; }

  /// Takes column `step` of the blocks `j` from the later columns, and returns its pivot. The
  /// column itself is left undivided.
  Entry eliminate(Held& held, const Shared<Entry>& passed, int j, U32 step) const {
    const int first = j / kRun * kRun;
    const int count = whole_runs() * kRun - first;
    // Steps take two places by turns, so that one barrier will do for each.
    const auto place_of = [&](U32 thread_row) {
      return ((team().place() * 2 + step % 2) * side + thread_row) * pitch();
    };
    when(column(0) == step, [&] {
      std::vector<Entry> own(count);
      for (int i = j; i < blocks; ++i) own[i - first] = held[j][i];
      store_runs(passed, place_of(row(0)) + first, own, kRun);
    });
    team().synchronize();
    const Entry diagonal = passed.load(place_of(step) + j);
    std::vector<Entry> down = load_runs(passed, place_of(row(0)) + first, count, kRun);
    const std::vector<Entry> across = load_runs(passed, place_of(column(0)) + first, count, kRun);
    const math::CholeskyPivot<Entry> pivot(diagonal);
    for (Entry& entry : down) entry = pivot.divide(entry);
    for (int k = j; k < blocks; ++k) {
      const Entry opposite = -math::conjugated(pivot.divide(across[k - first]));
      when(k == j ? column(0) > step : Condition(true), [&] {
        for (int i = k; i < blocks; ++i)
          held[k][i] = multiply_add(down[i - first], opposite, held[k][i].get());
      });
    }
    return diagonal;
  }

  void write_column(const Arguments& arguments, const Held& held, int j,
                    const Entry& diagonal) const {
    const math::CholeskyPivot<Entry> pivot(diagonal);
    const Pointer<T> top = arguments.factor.at(team().index(), 0, column(j)) + row(0);
    loop(0, j * side, side, [&](U32 above) { top.store(above, Entry()); });
    for (int i = j; i < blocks; ++i) {
      Entry entry = pivot.divide(held[j][i]);
      if (i == j)
        entry =
            select(row(0) > column(0), entry, select(row(0) == column(0), pivot.root(), Entry()));
      when(row(i) < arguments.n(), [&] { top.store(i * side, entry); });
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

/// So many that the entries leave a thread registers to work in.
int most_blocks(const Tensor& a) {
  return a.element_size() == 4 ? 12 : a.element_size() == 8 ? 8 : 6;
}

std::int64_t most_rows_in_team(const Tensor& a, const Limits& limits) {
  return std::int64_t{most_blocks(a)} * (limits.max_group_size >= 256 ? 16 : 8);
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
    backend.launch(kernel, {divide_up(plan.a.size(kBatchDim), kernel.group_size())},
                   {plan, signal});
  });
}

void factor_in_teams(GpuBackend& backend, const CholeskyPlan& plan, std::byte* signal,
                     std::int64_t first_column = 0) {
  const Tensor& a = plan.a;
  const std::int64_t n = a.size(kRowDim);
  // Small teams repeat less work, but write only short runs.
  const int side = n <= 4 * std::min(most_blocks(a), 8) ? 4 : n <= 8 * most_blocks(a) ? 8 : 16;
  const auto blocks = static_cast<int>(divide_up(divide_up(n, side), 2) * 2);
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    const CholeskyInTeams<T> kernel{side, blocks};
    backend.launch(kernel, {divide_up(a.size(kBatchDim), kernel.team().per_group())},
                   {plan, signal, first_column});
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
  // A power of two, as are the pieces of a triangular system.
  const std::int64_t most = std::int64_t{1}
                            << floor_log2(most_rows_in_team(factor, backend.limits()));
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
  const std::int64_t middle = begin + divide_up(end - begin, most) / 2 * most;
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
    const std::int64_t strips = divide_up(plan.a.size(kRowDim), FinishCholesky<T>::kStrip);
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
