#include "gpu/kernels/lu_panels.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/fail.h"
#include "gpu/kernels/failures.h"
#include "gpu/kernels/lu_parts.h"

namespace rushlight::gpu {
namespace {

constexpr int kMaxWidth = 32;

/// What the threads of a full group can each hold, with registers left to work in. Devices with
/// narrow subgroups have fewer.
int bytes_per_thread(const Limits& limits) { return 8 * std::clamp(limits.subgroup_size, 8, 32); }

int largest_team(const Limits& limits) { return limits.max_group_size >= 512 ? 512 : 128; }

template <class T>
struct PanelArguments {
  PanelArguments(const LuPanel& panel)
      : a(panel.a),
        factors(panel.factors),
        pivots(panel.pivots),
        info{panel.info.data_ptr(), panel.signal},
        batch(panel.a.size(kBatchDim)),
        rows(panel.a.size(kRowDim)),
        columns(panel.a.size(kColumnDim)),
        first(panel.first),
        pivoting(panel.pivoting) {}

  void store_pivot(U32 member, U32 step, U32 chosen) const {
    pivots.at(member, first() + step, 0).store(0, cast<std::int32_t>(first() + chosen + 1));
  }

  void report(U32 member, I32 position) const {
    const I32 earlier = select(first() == 0, I32(0), info.positions().load(member));
    info.report(member, select(earlier != 0, earlier, position));
  }

  MatricesArgument<const T> a;
  MatricesArgument<T> factors;
  MatricesArgument<std::int32_t> pivots;
  InfoArgument info;
  Argument<std::uint32_t> batch;
  Argument<std::uint32_t> rows;
  Argument<std::uint32_t> columns;
  Argument<std::uint32_t> first;
  Argument<std::uint32_t> pivoting;
};

template <class T>
struct FactorInTeams : RowsLayout {
  using Arguments = PanelArguments<T>;

  void trace(const Arguments& arguments) const {
    const U32 member = smaller(team().index(), arguments.batch() - 1);
    const Condition leads = (team().index() == member) & (team().rank() == 0);
    TeamRows<T> matrix(*this, arguments.rows(), arguments.columns());
    matrix.read(arguments.a, member, 1);
    Variable<I32> info;
    const auto finished = matrix.eliminate(arguments.pivoting() != 0, [&](const auto& step) {
      note_pivot(info, step.pivot, arguments.first() + step.index);
      when(leads, [&] { arguments.store_pivot(member, step.index, step.chosen); });
    });
    return_if(team().index() != member);
    when(leads, [&] { arguments.report(member, info); });
    for (int i = 0; i < rows_per_thread; ++i) {
      const auto& row = matrix.rows()[i];
      const U32 position = cast<std::uint32_t>(row.position.get());
      for (const auto& part : finished) {
        for (std::size_t j = 0; j < part.entries[i].size(); ++j) {
          const U32 column = part.first_column + j;
          when(row.exists & (column < arguments.columns()), [&] {
            arguments.factors.at(member, position, column).store(0, part.entries[i][j]);
          });
        }
      }
    }
  }
};

/// A single column, in place, that is too long for the registers of a group. Each entry is touched
/// by one thread alone.
template <class T>
struct FactorColumn {
  using Arguments = PanelArguments<T>;
  using Entry = Traced<T>;

  static constexpr int kLoadsInFlight = 8;

  int threads;

  int group_size() const { return threads; }

  void trace(const Arguments& arguments) const {
    const U32 member = group_index();
    const auto at = [&](U32 row) { return arguments.factors.at(member, row, 0); };
    const U32 chosen = select(arguments.pivoting() != 0, find_pivot(arguments), 0);
    const Shared<Entry> exchanged(2);
    when(thread_index() == chosen % threads, [&] { exchanged.store(0, at(chosen).load()); });
    when(thread_index() == 0, [&] { exchanged.store(1, at(0).load()); });
    barrier();
    const Entry rising = exchanged.load(0);
    const Entry sinking = exchanged.load(1);
    const math::Pivot<Entry> pivot(rising);
    for_own_entries(arguments, [&](U32 row, const Entry& entry) {
      const Entry factor = math::multiplier(select(row == chosen, sinking, entry), pivot);
      at(row).store(0, select(row == 0, rising, factor));
    });
    return_if(thread_index() != 0);
    Variable<I32> info;
    note_pivot(info, rising, arguments.first());
    arguments.store_pivot(member, 0, chosen);
    arguments.report(member, info);
  }

 private:
  void for_own_entries(const Arguments& arguments,
                       FunctionRef<void(U32 row, const Entry&)> visit) const {
    loop(thread_index(), arguments.rows(), kLoadsInFlight * threads, [&](U32 first) {
      std::vector<Entry> entries(kLoadsInFlight);
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const U32 row = first + i * threads;
        entries[i] = arguments.a.load(group_index(), select(row < arguments.rows(), row, first), 0);
      }
      for (int i = 0; i < kLoadsInFlight; ++i) {
        when(first + i * threads < arguments.rows(),
             [&] { visit(first + i * threads, entries[i]); });
      }
    });
  }

  U32 find_pivot(const Arguments& arguments) const {
    Variable<Entry> best;
    Variable<U32> best_row(thread_index());
    for_own_entries(arguments, [&](U32 row, const Entry& entry) {
      const Condition better = math::pivot_merit(entry) > math::pivot_merit(best.get());
      best = select(better, entry, best.get());
      best_row = select(better, row, best_row);
    });
    const PivotElection::Candidate own{PivotElection::merit_of(best.get()), best_row, true};
    return PivotElection({threads, threads}, max_rows(), /*exact=*/true).choose({&own, 1});
  }

 public:
  int max_rows() const { return threads * kLoadsInFlight * (kMaxIterationsPerThread / 2 - 1); }
};

/// A thread has one of the panel's rows in a few columns, and the row below the panel, if any, that
/// takes its place. What sinks there is always one of the panel's rows.
template <class T>
struct ExchangeRows {
  using Entry = Traced<T>;

  static constexpr int kColumnsPerThread = sizeof(T) > 8 ? 4 : 8;
  static constexpr int kColumnsPerGroup = 4 * kColumnsPerThread;

  struct Arguments {
    /// From the panel's first row and step on.
    MatricesArgument<T> matrices;
    MatricesArgument<const std::int32_t> pivots;
    Argument<std::uint32_t> first;
    Argument<std::uint32_t> width;
    Argument<std::uint32_t> begin;
    Argument<std::uint32_t> count;
  };

  static int group_size() { return 4 * kMaxWidth; }

  void trace(const Arguments& arguments) const {
    const U32 width = arguments.width();
    const U32 slot = thread_index() % kMaxWidth;
    const U32 row = smaller(slot, width - 1);
    const Origins origins = trace_back(arguments, row);
    const Condition from_below = origins.rising >= width;
    const U32 own = thread_index() / kMaxWidth * kColumnsPerThread;
    const auto index = [&](int j) { return group_index() * kColumnsPerGroup + own + j; };
    const auto at = [&](U32 i, int j) {
      const U32 column = arguments.begin() + smaller(index(j), arguments.count() - 1);
      return arguments.matrices.at(group_index(1), i,
                                   select(column < arguments.first(), column, column + width));
    };

    std::vector<Entry> tops(kColumnsPerThread);
    std::vector<Entry> rising(kColumnsPerThread);
    for (int j = 0; j < kColumnsPerThread; ++j) {
      tops[j] = at(row, j).load();
      rising[j] = at(select(from_below, origins.rising, row), j).load();
    }
    const Shared<Entry> staged(kColumnsPerGroup * kMaxWidth);
    for (int j = 0; j < kColumnsPerThread; ++j) staged.store((own + j) * kMaxWidth + slot, tops[j]);
    barrier();
    return_if(slot >= width);
    for (int j = 0; j < kColumnsPerThread; ++j) {
      const Entry top = staged.load((own + j) * kMaxWidth + origins.top);
      when(index(j) < arguments.count(), [&] {
        at(row, j).store(0, select(from_below, rising[j], top));
        when(from_below, [&] { at(origins.rising, j).store(0, top); });
      });
    }
  }

 private:
  struct Origins {
    /// The row that ends up in this thread's.
    U32 rising;
    /// The same if it is one of the panel's, and otherwise the one that ends up in its place.
    U32 top;
  };

  static Origins trace_back(const Arguments& arguments, U32 row) {
    const U32 pivot = cast<std::uint32_t>(arguments.pivots.load(group_index(1), row, 0));
    const U32 chosen = pivot - 1 - arguments.first();
    const Shared<U32> all_chosen(kMaxWidth);
    when(thread_index() < kMaxWidth, [&] {
      all_chosen.store(thread_index(), select(thread_index() == row, chosen, thread_index()));
    });
    barrier();
    const Words steps = all_chosen.load_run(0, kMaxWidth);
    U32 rising = chosen;
    for (int j = kMaxWidth - 1; j >= 0; --j) {
      rising = select((U32(j) < row) & (rising == steps[j]), U32(j), rising);
    }
    U32 sinking = rising;
    for (int j = kMaxWidth - 1; j >= 0; --j) sinking = select(sinking == steps[j], U32(j), sinking);
    return {rising, select(rising >= arguments.width(), sinking, rising)};
  }
};

/// Few classes serve a small batch, which waits for its steps rather than for idle threads.
std::int64_t rounded_height(const LuPanel& panel) {
  const std::int64_t height = panel.a.size(kRowDim);
  const std::int64_t least =
      std::min<std::int64_t>(panel.first + height, panel.a.size(kBatchDim) < 64 ? 256 : 64);
  return static_cast<std::int64_t>(
      std::bit_ceil<std::uint64_t>(std::max<std::int64_t>({height, least, 32})));
}

}  // namespace

int widest_lu_panel(const Tensor& matrices, std::int64_t height, const Limits& limits) {
  const auto rows_per_thread =
      std::bit_ceil<std::uint64_t>(divide_up(height, largest_team(limits)));
  const auto width =
      static_cast<int>(bytes_per_thread(limits) / matrices.element_size() / rows_per_thread);
  return width < 4 ? 1 : std::min(width, kMaxWidth);
}

void factor_panel(GpuBackend& backend, const LuPanel& panel, const RowsLayout& layout) {
  const std::int64_t groups = divide_up(panel.a.size(kBatchDim), layout.team().per_group());
  visit_matrix_dtype(panel.a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(FactorInTeams<T>{layout}, {groups}, panel);
  });
}

void factor_panel(GpuBackend& backend, const LuPanel& panel) {
  const int threads = largest_team(backend.limits());
  const std::int64_t rows = panel.a.size(kRowDim);
  const int capacity = widest_lu_panel(panel.a, rows, backend.limits());
  if (capacity == 1) {
    visit_matrix_dtype(panel.a.dtype(), [&]<class T>(std::type_identity<T>) {
      const FactorColumn<T> kernel{threads};
      if (rows > kernel.max_rows()) {
        fail<NotImplementedError>("A has {} rows; expected at most {} on this device", rows,
                                  kernel.max_rows());
      }
      backend.launch(kernel, {panel.a.size(kBatchDim)}, panel);
    });
    return;
  }
  const auto bytes = static_cast<int>(panel.a.element_size());
  const int rows_per_thread = bytes_per_thread(backend.limits()) / bytes / capacity;
  const auto team = std::min<std::int64_t>(rounded_height(panel) / rows_per_thread, threads);
  factor_panel(backend, panel,
               {.goal = LuGoal::Factors,
                .staged = false,
                .right_sides = 0,
                .vector_length = static_cast<std::uint8_t>(kVectorBytes / bytes),
                .capacity = capacity,
                .team_size = static_cast<int>(team),
                .rows_per_thread = rows_per_thread});
}

void exchange_rows(GpuBackend& backend, const Tensor& matrices, const Tensor& pivots,
                   std::int64_t first, std::int64_t width, std::int64_t begin) {
  const std::int64_t count = matrices.size(kColumnDim) - begin - width;
  if (count == 0) return;
  visit_matrix_dtype(matrices.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(ExchangeRows<T>(),
                   {divide_up(count, ExchangeRows<T>::kColumnsPerGroup), matrices.size(kBatchDim)},
                   {section(matrices, kRowDim, first, matrices.size(kRowDim)),
                    section(pivots, 1, first, first + width), first, width, begin, count});
  });
}

}  // namespace rushlight::gpu
