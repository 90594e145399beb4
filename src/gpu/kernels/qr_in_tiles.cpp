// Middling matrices, and the panels of large ones, in the registers of a team.

#include <algorithm>
#include <vector>

#include "core/qr_parts.h"
#include "gpu/kernels/column_tile.h"
#include "gpu/kernels/powers_of_two.h"
#include "gpu/kernels/qr.h"

namespace rushlight::gpu {
namespace {

/// A thread holds up to four columns of 64 bytes. Groups of 512 have no registers for more.
constexpr int kMaxColumns = 4;
constexpr int kColumnBytes = 64;
constexpr int kMaxThreads = 512;

int max_rows(ScalarType dtype) { return kColumnBytes / static_cast<int>(element_size(dtype)); }

int max_threads(const Limits& limits) {
  return std::min(1 << floor_log2(limits.max_group_size), kMaxThreads);
}

/// Four threads to a column at least, so that their stores are neighbours in memory.
int row_threads_for(std::int64_t rows, ScalarType dtype) {
  return std::max(static_cast<int>(power_of_two_above(divide_up(rows, max_rows(dtype)))), 4);
}

/// With as many of the columns as that many threads hold.
ColumnTiling choose_tiling(std::int64_t rows, std::int64_t columns, ScalarType dtype, int threads) {
  const int row_threads = row_threads_for(rows, dtype);
  const int quantum = max_rows(dtype) / 4;
  const std::int64_t own_rows = divide_up(rows, std::int64_t{row_threads} * quantum) * quantum;
  const std::int64_t column_threads = std::min<std::int64_t>(
      power_of_two_above(divide_up(columns, kMaxColumns)), threads / row_threads);
  const std::int64_t own_columns = divide_up(columns, column_threads);
  return {.row_threads = row_threads,
          .column_threads = static_cast<int>(column_threads),
          .rows = std::max(static_cast<int>(own_rows), 4),
          .columns = static_cast<int>(std::min<std::int64_t>(own_columns, kMaxColumns))};
}

/// Every thread of a team spends the same time on making a reflector. So where a whole matrix just
/// outgrows a team, its threads rather take more columns than become twice as many.
ColumnTiling choose_snug_tiling(std::int64_t rows, std::int64_t columns, ScalarType dtype,
                                int threads) {
  ColumnTiling tiling = choose_tiling(rows, columns, dtype, threads);
  if (tiling.row_threads > 8) return tiling;
  const int quantum = std::max(max_rows(dtype) / 8, 1);
  tiling.rows =
      std::max(static_cast<int>(divide_up(rows, tiling.row_threads * quantum)) * quantum, 4);
  const auto crowded = static_cast<int>(divide_up(2 * columns, tiling.column_threads));
  const bool has_room = 2 * tiling.rows * crowded <= (2 * kMaxColumns + 1) * max_rows(dtype);
  if (tiling.column_threads > 1 && crowded <= 6 && has_room) {
    tiling.column_threads /= 2;
    tiling.columns = crowded;
  }
  return tiling;
}

/// The steps go by in stages, one for each of a thread's columns. Within a stage the registers in
/// use stay the same, so that it can be a loop, and each stage has fewer than the one before.
template <class T>
class TileQr {
  using Tile = ColumnTile<T>;
  using Entry = Traced<T>;
  using Line = typename Tile::Line;
  using Reflector = math::Reflector<Entry>;
  using Real = math::Part<Entry>;

 public:
  TileQr(Tile& tile, const ColumnTiling& tiling, U32 reflectors)
      : tile_(tile),
        tiling_(tiling),
        reflectors_(reflectors),
        taus_(divide_up(std::min(tiling.height(), tiling.width()), tiling.column_threads)) {}

  void factor() {
    for (int stage = 0; stage < stages(); ++stage) {
      loop(begin_of(stage), end_of(stage), 1, [&](U32 step) { eliminate(stage, step); });
    }
  }

  void write_tau(const MatricesArgument<T>& tau, U32 member) const {
    for (int j = 0; j < stages(); ++j) {
      when((tile_.row(0) == 0) & (tile_.column(j) < reflectors_),
           [&] { tau.at(member, tile_.column(j), 0).store(0, taus_[j]); });
    }
  }

  void form_q() {
    tile_.transform([&](U32 row, U32 column, const Entry& entry) {
      return select((row > column) & (column < reflectors_), entry, Tile::identity(row, column));
    });
    for (int stage = stages() - 1; stage >= 0; --stage) {
      loop(begin_of(stage), end_of(stage), 1,
           [&](U32 forwards) { expand(stage, end_of(stage) - 1 - (forwards - begin_of(stage))); });
    }
  }

 private:
  int stages() const { return static_cast<int>(taus_.size()); }
  int begin_of(int stage) const { return stage * tiling_.column_threads; }
  U32 end_of(int stage) const { return smaller(reflectors_, begin_of(stage + 1)); }
  /// A thread's first row that the stage changes, and whether one may be a diagonal or above it.
  int first_row(int stage) const { return begin_of(stage) / tiling_.row_threads; }
  Condition is_below(int stage, int i, U32 step) const {
    return i * tiling_.row_threads >= begin_of(stage + 1) ? true : tile_.row(i) > step;
  }

  /// The threads of every column make the reflector, which spares them a wait for its owners.
  void eliminate(int stage, U32 step) {
    const int first = first_row(stage);
    const Condition owns = tile_.column(stage) == step;
    when(owns, [&] { tile_.post_line(stage, first); });
    tile_.synchronize();
    const Entry head = tile_.posted(step);
    Line v = tile_.posted_line(first);
    tile_.synchronize();

    for (int i = first; i < tiling_.rows; ++i) {
      v[i] = select(is_below(stage, i, step), v[i], Tile::constant(0));
    }
    const Reflector reflector = scale_tail(head, std::span(v).subspan(first));
    for (int i = first; i < tiling_.rows; ++i) {
      v[i] = select(is_below(stage, i, step), v[i] * reflector.weight(),
                    Tile::identity(tile_.row(i), step));
    }
    tile_.reflect(v, math::tau_of(reflector.tau(), true), {first, stage, step + 1});

    when(owns, [&] {
      const Line before = tile_.line(stage);
      const Entry beta = math::from_real<Entry>(reflector.beta());
      for (int i = first; i < tiling_.rows; ++i) {
        const Entry of_r = select(tile_.row(i) == step, beta, before[i]);
        tile_.set(i, stage, select(is_below(stage, i, step), v[i], of_r));
      }
      taus_[stage] = reflector.tau();
    });
  }

  /// Makes the reflector's two passes, and leaves the tail scaled.
  Reflector scale_tail(const Entry& head, std::span<Entry> tail) const {
    Real largest = 0;
    for (const Entry& x : tail) largest = Reflector::grow(largest, x);
    largest = tile_.over_rows(std::vector{largest}, [](Real a, Real b) { return larger(a, b); })[0];
    const Real scale = Reflector::scale_for(Reflector::grow(largest, head));
    Real squares = 0;
    for (Entry& x : tail) {
      x = x * scale;
      squares = Reflector::add_square(squares, x);
    }
    squares = tile_.over_rows(std::vector{squares}, [](Real a, Real b) { return a + b; })[0];
    return {head, largest, squares};
  }

  /// Replaces a reflector by its column of the identity, and applies it from there on.
  void expand(int stage, U32 step) {
    const int first = first_row(stage);
    when(tile_.column(stage) == step, [&] {
      tile_.post_line(stage, first);
      when(tile_.row(0) == 0, [&] { tile_.post_extra(taus_[stage]); });
      for (int i = first; i < tiling_.rows; ++i) {
        tile_.set(i, stage,
                  select(is_below(stage, i, step), Tile::constant(0),
                         Tile::identity(tile_.row(i), step)));
      }
    });
    tile_.synchronize();
    const Line v = tile_.posted_line(first);
    const Entry tau = tile_.posted_extra();
    tile_.synchronize();
    tile_.reflect(v, tau, {first, stage, step});
  }

  Tile& tile_;
  const ColumnTiling& tiling_;
  U32 reflectors_;
  /// Those of this thread's columns.
  std::vector<Variable<Entry>> taus_;
};

template <class T>
struct QrInTiles : ColumnTiling {
  int has_factors;
  int has_q;
  int has_r;

  struct Arguments {
    MatricesArgument<const T> a;
    MatricesArgument<T> factors;
    MatricesArgument<T> tau;
    MatricesArgument<T> q;
    MatricesArgument<T> r;
    Argument<std::uint32_t> batch;
    Argument<std::uint32_t> m;
    Argument<std::uint32_t> n;
    Argument<std::uint32_t> q_columns;
    Argument<std::uint32_t> r_rows;
  };

  void trace(const Arguments& arguments) const {
    const Condition exists = team().index() < arguments.batch();
    const U32 member = smaller(team().index(), arguments.batch() - 1);
    const U32 m = arguments.m();
    const U32 n = arguments.n();
    ColumnTile<T> tile(*this);
    tile.read(arguments.a, {member, 0, m, n});
    TileQr<T> qr(tile, *this, smaller(m, n));
    qr.factor();
    when(exists, [&] {
      if (has_r) tile.write(arguments.r, {member, 0, arguments.r_rows(), n}, /*upper=*/true);
      if (!has_factors) return;
      tile.write(arguments.factors, {member, 0, m, n});
      qr.write_tau(arguments.tau, member);
    });
    if (!has_q) return;
    qr.form_q();
    when(exists, [&] { tile.write(arguments.q, {member, 0, m, arguments.q_columns()}); });
  }
};

/// A team takes some columns of one member, and all reflectors pass by them.
template <class T>
struct ReflectInTiles : ColumnTiling {
  using Tile = ColumnTile<T>;
  using Entry = Traced<T>;

  int has_c;

  struct Arguments {
    MatricesArgument<T> out;
    MatricesArgument<const T> reflectors;
    MatricesArgument<const T> tau;
    MatricesArgument<const T> c;
    Argument<std::uint32_t> jobs;
    Divisor jobs_per_member;
    Argument<std::uint32_t> m;
    Argument<std::uint32_t> p;
    Argument<std::uint32_t> k;
    Argument<std::uint32_t> c_rows;
    Argument<std::uint32_t> adjoint;
  };

  void trace(const Arguments& arguments) const {
    const auto job =
        arguments.jobs_per_member.divide(smaller(team().index(), arguments.jobs() - 1));
    const U32 member = job.quotient;
    const U32 first = job.remainder * width();
    const U32 own = arguments.p() - first;
    Tile tile(*this);
    U32 count = arguments.k();
    if (has_c) {
      tile.read(arguments.c, {member, first, arguments.c_rows(), own});
    } else {
      tile.transform([&](U32 i, U32 j, const Entry&) { return Tile::identity(i, first + j); });
      // Later reflectors leave these columns alone. A group's teams must all loop alike, though.
      if (team().per_group() == 1) count = smaller(count, first + width());
    }
    reflect_all(tile, arguments, member, count);
    when(team().index() < arguments.jobs(),
         [&] { tile.write(arguments.out, {member, first, arguments.m(), own}); });
  }

 private:
  /// Each reflector is loaded while the one before it is at work.
  void reflect_all(Tile& tile, const Arguments& arguments, U32 member, U32 count) const {
    const Condition adjoint = arguments.adjoint() != 0;
    const auto step_at = [&](U32 turn) { return select(adjoint, turn, count - 1 - turn); };
    const auto row_of = [&](int i) { return team().rank() + i * team().size; };
    const auto share = static_cast<int>(divide_up(height(), team().size));
    std::vector<Variable<Entry>> coming(share);
    Variable<Entry> coming_tau;
    const auto fetch = [&](U32 step) {
      for (int i = 0; i < share; ++i) {
        coming[i] = arguments.reflectors.load(member, smaller(row_of(i), arguments.m() - 1), step);
      }
      coming_tau = arguments.tau.load(member, step, 0);
    };

    fetch(step_at(0));
    loop(count, [&](U32 turn) {
      const U32 step = step_at(turn);
      for (int i = 0; i < share; ++i) {
        const U32 row = row_of(i);
        const Entry entry = select((row > step) & (row < arguments.m()), coming[i].get(),
                                   Tile::identity(row, step));
        when((i + 1) * team().size <= height() ? true : row < height(),
             [&] { tile.post(row, entry); });
      }
      const Entry tau = select(adjoint, math::tau_of(coming_tau.get(), true), coming_tau.get());
      fetch(step_at(smaller(turn + 1, count - 1)));
      tile.synchronize();
      const typename Tile::Line v = tile.posted_line(0);
      tile.synchronize();
      tile.reflect(v, tau);
    });
  }
};

}  // namespace

std::int64_t tile_height(const Limits& limits, ScalarType dtype) {
  // The board takes 80 bytes for each thread of a column.
  const int threads = std::min(max_threads(limits), limits.max_shared_bytes < 32768 ? 128 : 256);
  return std::int64_t{threads} * max_rows(dtype);
}

std::int64_t tile_width(const Limits& limits, ScalarType dtype, std::int64_t rows) {
  return std::int64_t{kMaxColumns} * (max_threads(limits) / row_threads_for(rows, dtype));
}

std::int64_t chunk_height(ScalarType dtype) { return std::int64_t{32} * max_rows(dtype); }

void factor_in_tiles(GpuBackend& backend, const QrPlan& plan) {
  const Tensor& a = plan.a;
  const std::int64_t batch = a.size(kBatchDim);
  const std::int64_t m = a.size(kRowDim);
  const std::int64_t n = a.size(kColumnDim);
  const std::int64_t q_columns = size_if_any(plan.q, kColumnDim);
  const ColumnTiling tiling =
      choose_snug_tiling(m, std::max(n, q_columns), a.dtype(), max_threads(backend.limits()));
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(QrInTiles<T>{tiling, plan.factors.defined(), plan.q.defined(), plan.r.defined()},
                   {divide_up(batch, tiling.team().per_group())},
                   {a, plan.factors, plan.tau, plan.q, plan.r, batch, m, n, q_columns,
                    size_if_any(plan.r, kRowDim)});
  });
}

void reflect_in_tiles(GpuBackend& backend, const ReflectorPlan& plan) {
  const Tensor& out = plan.out;
  const std::int64_t m = out.size(kRowDim);
  const std::int64_t p = out.size(kColumnDim);
  // Smaller groups spread over more of the device, and larger ones load each reflector less often.
  const int threads =
      std::min(std::max(256, 2 * row_threads_for(m, out.dtype())), max_threads(backend.limits()));
  const ColumnTiling tiling = choose_tiling(m, p, out.dtype(), threads);
  const std::int64_t jobs_per_member = divide_up(p, tiling.width());
  const std::int64_t jobs = out.size(kBatchDim) * jobs_per_member;
  visit_matrix_dtype(out.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(ReflectInTiles<T>{tiling, plan.c.defined()},
                   {divide_up(jobs, tiling.team().per_group())},
                   {out, plan.reflectors, plan.tau, plan.c, jobs, jobs_per_member, m, p,
                    plan.reflectors.size(kColumnDim), size_if_any(plan.c, kRowDim), plan.adjoint});
  });
}

}  // namespace rushlight::gpu
