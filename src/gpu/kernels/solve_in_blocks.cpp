// Systems of any size: right-looking blocked LU on a column-major copy of [a | b]. Each panel of
// columns is factored by one group, and the rest of the work is mostly matrix products.

#include <algorithm>
#include <vector>

#include "gpu/kernels/matrix_product.h"
#include "gpu/kernels/solve.h"
#include "gpu/kernels/solve_parts.h"

namespace rushlight::gpu {
namespace {

constexpr int kPanelWidth = 32;
/// The loads that a thread has in flight at once.
constexpr int kBurst = 8;

/// The `width` columns of [a | b] from `first` on, and the square where they meet the diagonal.
template <class T>
struct Panel {
  /// Shaped [batch, columns, rows].
  MatricesArgument<T> columns;
  /// For each member, the rows that the square's rows were exchanged with.
  Argument<std::uint32_t*> exchanges;
  Argument<std::uint32_t> first;
  Argument<std::uint32_t> width;

  static U32 member() { return group_index(1); }
  Pointer<T> at(U32 row, U32 column) const { return columns.at(member(), column, 0) + row; }
  Pointer<std::uint32_t> exchange(U32 step) const {
    return exchanges() + (cast<std::uint64_t>(member()) * kPanelWidth + cast<std::uint64_t>(step));
  }
  U32 end() const { return first() + width(); }
};

/// Threads take turns at the rows, and none touches another's: rows travel through shared memory.
template <class T>
struct FactorPanel {
  using Entry = Traced<T>;

  int threads;

  struct Arguments {
    Panel<T> panel;
    InfoArgument info;
    Argument<std::uint32_t> n;
  };

  int group_size() const { return threads; }

  void trace(const Arguments& arguments) const {
    const Panel<T>& panel = arguments.panel;
    const PivotElection election(threads, threads);
    const Shared<Entry> rising(kPanelWidth);
    const Shared<Entry> sinking(kPanelWidth);
    Variable<I32> info;
    loop(panel.first(), panel.end(), 1, [&](U32 step) {
      const Candidate best = find_candidate(arguments, step);
      const Condition elected = election.wins(best.merit, best.row < arguments.n());
      const Condition on_diagonal = step % threads == thread_index();
      when(elected, [&] {
        panel.exchange(step - panel.first()).store(0, best.row);
        publish(panel, best.row, rising);
      });
      when(on_diagonal, [&] { publish(panel, step, sinking); });
      barrier();
      when(elected, [&] { adopt(panel, best.row, sinking); });
      when(on_diagonal, [&] { adopt(panel, step, rising); });
      const math::Pivot<Entry> pivot(rising.load(step - panel.first()));
      note_pivot(info, pivot, step);
      loop(first_own_row(step + 1), arguments.n(), threads,
           [&](U32 row) { eliminate(panel, row, step, pivot, rising); });
      barrier();
    });
    return_if(thread_index() != 0);
    const I32 earlier =
        select(panel.first() == 0, I32(0), arguments.info.positions().load(panel.member()));
    arguments.info.report(panel.member(), select(earlier != 0, earlier, info));
  }

 private:
  struct Candidate {
    U32 merit;
    /// At least n if the thread has no row left.
    U32 row;
  };

  U32 first_own_row(U32 from) const { return from + (thread_index() - from) % threads; }

  Candidate find_candidate(const Arguments& arguments, U32 step) const {
    Variable<U32> best_merit;
    Variable<U32> best_row(first_own_row(step));
    loop(first_own_row(step), arguments.n(), threads, [&](U32 row) {
      const U32 merit = PivotElection::merit_of(arguments.panel.at(row, step).load());
      best_row = select(merit > best_merit.get(), row, best_row);
      best_merit = larger(merit, best_merit);
    });
    return {best_merit, best_row};
  }

  static void publish(const Panel<T>& panel, U32 row, const Shared<Entry>& to) {
    std::vector<Entry> entries(kPanelWidth);
    for (int j = 0; j < kPanelWidth; ++j) {
      entries[j] = panel.at(row, smaller(panel.first() + j, panel.end() - 1)).load();
    }
    for (int j = 0; j < kPanelWidth; ++j) to.store(j, entries[j]);
  }

  static void adopt(const Panel<T>& panel, U32 row, const Shared<Entry>& from) {
    loop(panel.width(), [&](U32 j) { panel.at(row, panel.first() + j).store(0, from.load(j)); });
  }

  static void eliminate(const Panel<T>& panel, U32 row, U32 step, const math::Pivot<Entry>& pivot,
                        const Shared<Entry>& top) {
    const Entry factor = pivot.divide(panel.at(row, step).load());
    panel.at(row, step).store(0, factor);
    loop(step + 1, panel.end(), kBurst, [&](U32 column) {
      // The last column stands in for those beyond it, and gets the same value again.
      const auto clamped = [&](int j) { return smaller(column + j, panel.end() - 1); };
      std::vector<Entry> results(kBurst);
      for (int j = 0; j < kBurst; ++j) {
        results[j] = math::multiply_add(-factor, top.load(clamped(j) - panel.first()),
                                        panel.at(row, clamped(j)).load());
      }
      for (int j = 0; j < kBurst; ++j) panel.at(row, clamped(j)).store(0, results[j]);
    });
  }
};

enum class Triangle : std::uint8_t { UnitLower, Upper };

/// Solves with a triangle of the panel's square, for the same rows of a column in each thread. The
/// lower triangle comes with the panel's exchanges, and the upper one is walked backwards.
template <class T>
struct SolveTriangle {
  using Entry = Traced<T>;

  Triangle triangle;

  struct Arguments {
    Panel<T> panel;
    Argument<std::uint32_t> begin_column;
    Argument<std::uint32_t> end_column;
  };

  static int group_size() { return 64; }

  void trace(const Arguments& arguments) const {
    const Panel<T>& panel = arguments.panel;
    const Shared<Entry> factors = read_triangle(panel);
    const U32 column = arguments.begin_column() + global_index();
    return_if(column >= arguments.end_column());
    if (triangle == Triangle::UnitLower) exchange_rows(panel, column);

    std::vector<Variable<Entry>> rest(kPanelWidth);
    for (int i = 0; i < kPanelWidth; ++i) rest[i] = panel.at(in_order(panel, i), column).load();
    loop(panel.width(), [&](U32 step) {
      const auto line = load_runs(factors, step * kPanelWidth, kPanelWidth, kVectorLength<T>);
      Entry solved = rest[0];
      if (triangle == Triangle::Upper) solved = math::Pivot<Entry>(line[0]).divide(solved);
      panel.at(in_order(panel, step), column).store(0, solved);
      for (int i = 1; i < kPanelWidth; ++i) {
        rest[i - 1] = math::multiply_add(-solved, line[i], rest[i].get());
      }
    });
  }

 private:
  /// The row or column that is solved for at `step`, or at the last one.
  U32 in_order(const Panel<T>& panel, U32 step) const {
    const U32 within = smaller(step, panel.width() - 1);
    return triangle == Triangle::Upper ? panel.end() - 1 - within : panel.first() + within;
  }

  /// Line j holds the column of step j, from the diagonal on.
  Shared<Entry> read_triangle(const Panel<T>& panel) const {
    const Shared<Entry> factors(kPanelWidth * kPanelWidth);
    for (int done = 0; done < kPanelWidth * kPanelWidth; done += group_size()) {
      const U32 index = thread_index() + done;
      const U32 step = index / kPanelWidth;
      const U32 row = in_order(panel, step + index % kPanelWidth);
      factors.store(index, panel.at(row, in_order(panel, step)).load());
    }
    barrier();
    return factors;
  }

  static void exchange_rows(const Panel<T>& panel, U32 column) {
    loop(panel.width(), [&](U32 step) {
      const Pointer<T> upper = panel.at(panel.first() + step, column);
      const Pointer<T> lower = panel.at(panel.exchange(step).load(), column);
      const Entry rising = lower.load();
      lower.store(0, upper.load());
      upper.store(0, rising);
    });
  }
};

class BlockedSolver {
 public:
  BlockedSolver(GpuBackend& backend, const LinearSystems& systems, std::byte* signal)
      : backend_(backend),
        systems_(systems),
        signal_(signal),
        batch_(systems.x.size(kBatchDim)),
        n_(systems.x.size(kRowDim)),
        total_(n_ + systems.x.size(kColumnDim)),
        threads_(n_ <= 256 || backend.limits().max_group_size < 512 ? 128 : 512),
        columns_(allocate_tensor({batch_, total_, n_}, systems.x.dtype(), systems.x.device())),
        exchanges_(allocate_tensor({batch_, kPanelWidth}, kUInt32, systems.x.device())) {}

  void run() const {
    copy_elements(transposed(block(0, n_, 0, n_)), systems_.a);
    const Tensor right = transposed(block(0, n_, n_, total_));
    copy_elements(right, systems_.b);
    const std::int64_t width = panel_width();
    for (std::int64_t first = 0; first < n_; first += width) {
      const std::int64_t end = std::min(first + width, n_);
      factor_panel(first, end);
      solve_triangle(Triangle::UnitLower, first, end, end);
      if (end < n_) update(end, n_, first, end, end);
    }
    for (std::int64_t first = (n_ - 1) / width * width; first >= 0; first -= width) {
      const std::int64_t end = std::min(first + width, n_);
      solve_triangle(Triangle::Upper, first, end, n_);
      if (first > 0) update(0, first, first, end, n_);
    }
    copy_elements(systems_.x, right);
  }

 private:
  /// The widest with which `FactorPanel` stays within a thread's iterations.
  std::int64_t panel_width() const {
    const std::int64_t per_step =
        ceil_div(n_, threads_) * (3 + kPanelWidth / kBurst) + 3 * kPanelWidth;
    return std::clamp<std::int64_t>(kMaxIterationsPerThread / per_step, 1, kPanelWidth);
  }

  /// The transpose of these rows and columns of [a | b].
  Tensor block(std::int64_t begin_row, std::int64_t end_row, std::int64_t begin_column,
               std::int64_t end_column) const {
    return section(section(columns_, kRowDim, begin_column, end_column), kColumnDim, begin_row,
                   end_row);
  }

  template <class T>
  Panel<T> panel(std::int64_t first, std::int64_t end) const {
    return {columns_, exchanges_.data_ptr(), first, end - first};
  }

  void factor_panel(std::int64_t first, std::int64_t end) const {
    visit_matrix_dtype(columns_.dtype(), [&]<class T>(std::type_identity<T>) {
      backend_.launch(FactorPanel<T>{threads_}, {.y = batch_},
                      {panel<T>(first, end), {systems_.info.data_ptr(), signal_}, n_});
    });
  }

  void solve_triangle(Triangle triangle, std::int64_t first, std::int64_t end,
                      std::int64_t begin_column) const {
    visit_matrix_dtype(columns_.dtype(), [&]<class T>(std::type_identity<T>) {
      const SolveTriangle<T> kernel{triangle};
      backend_.launch(kernel, {ceil_div(total_ - begin_column, kernel.group_size()), batch_},
                      {panel<T>(first, end), begin_column, total_});
    });
  }

  /// Takes what the panel's solved rows contribute from other rows, from `begin_column` on.
  void update(std::int64_t begin_row, std::int64_t end_row, std::int64_t first, std::int64_t end,
              std::int64_t begin_column) const {
    const Tensor target = block(begin_row, end_row, begin_column, total_);
    matrix_product(backend_, {.out = target,
                              .a = block(first, end, begin_column, total_),
                              .b = block(begin_row, end_row, first, end),
                              .bias = target,
                              .alpha = -1,
                              .beta = 1});
  }

  GpuBackend& backend_;
  const LinearSystems& systems_;
  std::byte* signal_;
  std::int64_t batch_;
  std::int64_t n_;
  std::int64_t total_;
  int threads_;
  Tensor columns_;
  Tensor exchanges_;
};

}  // namespace

void solve_in_blocks(GpuBackend& backend, const LinearSystems& systems, std::byte* signal) {
  BlockedSolver(backend, systems, signal).run();
}

}  // namespace rushlight::gpu
