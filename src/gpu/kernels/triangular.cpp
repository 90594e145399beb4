// Triangular systems. Three kernels take small ones; larger ones are halved until they are small,
// which leaves most of the work to matrix products.

#include "gpu/kernels/triangular.h"

#include <algorithm>

#include <vector>

#include "core/fail.h"
#include "gpu/kernels/narrowing_steps.h"
#include "gpu/kernels/powers_of_two.h"
#include "gpu/kernels/teams.h"
#include "gpu/kernels/thread_matrices.h"
#include "math/small_triangular.h"

namespace rushlight::gpu {
namespace {

/// For large batches of the smallest systems: each thread holds one.
template <class T>
struct SubstituteInThreads {
  ThreadLayout x;
  ThreadLayout a;
  ThreadLayout b;
  math::Triangle triangle;

  struct Arguments {
    MatricesArgument<T> x;
    MatricesArgument<const T> a;
    MatricesArgument<const T> b;
    Argument<std::uint32_t> batch;
  };

  static int group_size() { return ThreadMatrices::kGroupSize; }

  void trace(const Arguments& arguments) const {
    ThreadMatrices mine(arguments.batch());
    const auto fetched_a = mine.fetch(a, arguments.a);
    const auto fetched_b = mine.fetch(b, arguments.b);
    const std::vector<Traced<T>> matrix = mine.receive(fetched_a);
    std::vector<Traced<T>> sides = mine.receive(fetched_b);
    math::substitute(matrix.data(), triangle, sides.data(), x.rows, x.columns);
    mine.write<T>(x, arguments.x, sides);
  }
};

/// The arguments of the kernels in which a team has a job: some right-hand sides of one member.
/// They count rows and columns in the order of solving, which makes every triangle a lower one.
template <class T>
class TriangularJobs {
 public:
  struct Job {
    /// Teams beyond the last job repeat it.
    Condition exists;
    U32 member;
    U32 first_column;
  };

  TriangularJobs(const TriangularSystems& systems, int columns_per_job)
      : x_(systems.x),
        a_(systems.a),
        b_(systems.b),
        columns_(systems.x.size(kColumnDim)),
        upper_(systems.upper),
        unit_(systems.unitriangular),
        count_(count(systems, columns_per_job)),
        per_member_(divide_up(systems.x.size(kColumnDim), columns_per_job)) {}

  static std::int64_t count(const TriangularSystems& systems, int columns_per_job) {
    return systems.x.size(kBatchDim) * divide_up(systems.x.size(kColumnDim), columns_per_job);
  }

  Job job(const Team& team, int columns_per_job) const {
    const auto [member, chunk] = per_member_.divide(smaller(team.index(), count_() - 1));
    return {team.index() < count_(), member, chunk * columns_per_job};
  }

  U32 n() const { return a_.rows(); }
  Condition has_unit_diagonal() const { return unit_() != 0; }

  /// Calls `take` in one of the threads for each entry of the triangle.
  void read_a(const Team& team, const Job& job,
              FunctionRef<void(U32 row, U32 column, const Traced<T>&)> take) const {
    a_.read(team, job.member, [&](U32 row, U32 column, const Traced<T>& entry) {
      when(turned(column) <= turned(row), [&] { take(turned(row), turned(column), entry); });
    });
  }

  /// Loads out of range give some other entry.
  Traced<T> load_a(const Job& job, U32 row, U32 column) const {
    const U32 within = smaller(row, n() - 1);
    return a_.load(job.member, turned(within), turned(smaller(column, within)));
  }
  Traced<T> load_b(const Job& job, U32 row, U32 side) const {
    return b_.load(job.member, turned(smaller(row, n() - 1)),
                   smaller(job.first_column + side, columns_() - 1));
  }

  Condition has_side(const Job& job, U32 side) const {
    return job.exists & (job.first_column + side < columns_());
  }
  void store_x(const Job& job, U32 row, U32 side, const Traced<T>& value) const {
    x_.at(job.member, turned(row), job.first_column + side).store(0, value);
  }

 private:
  U32 turned(U32 index) const { return select(upper_() != 0, n() - 1 - index, index); }

  MatricesArgument<T> x_;
  TeamMatrices<const T> a_;
  MatricesArgument<const T> b_;
  Argument<std::uint32_t> columns_;
  Argument<std::uint32_t> upper_;
  Argument<std::uint32_t> unit_;
  Argument<std::uint32_t> count_;
  Divisor per_member_;
};

constexpr int most_rows_for_few_sides(std::int64_t element_bytes) {
  return element_bytes <= 8 ? 128 : 64;
}

/// For few right-hand sides: the team solves for a band of rows at a time, one in each thread. An
/// entry of the triangle serves one thread, so it comes straight from memory.
template <class T>
struct SubstituteByRows {
  using Entry = Traced<T>;
  using Arguments = TriangularJobs<T>;
  using Job = typename Arguments::Job;
  using Sums = std::vector<Variable<Entry>>;

  static constexpr int kBurst = 8;

  Team team;
  int sides;
  /// Whether there may be more rows than threads.
  int has_bands;

  int group_size() const { return team.group_size; }

  void trace(const Arguments& jobs) const {
    const Job job = jobs.job(team, sides);
    if (!has_bands) {
      finish_band(jobs, job, 0, read_sums(jobs, job, 0));
      return;
    }
    const int per_team = most_rows_for_few_sides(sizeof(T)) * sides;
    const Shared<Entry> solved(team.per_group() * per_team);
    const int burst = std::min(2 * kBurst, team.size);
    const auto place_of = [&](U32 row) { return team.place() * per_team + row * sides; };
    loop(0, jobs.n(), team.size, [&](U32 band) {
      Sums sums = read_sums(jobs, job, band);
      loop(0, band, burst, [&](U32 first) {
        const std::vector<Entry> factors = read_factors(jobs, job, band, first, burst);
        const std::vector<Entry> known =
            load_runs(solved, place_of(first), burst * sides, kVectorLength<T>);
        for (int i = 0; i < burst * sides; ++i)
          sums[i % sides] = multiply_add(-factors[i / sides], known[i], sums[i % sides].get());
      });
      solved.store_run(place_of(band + team.rank()), finish_band(jobs, job, band, sums));
      team.synchronize();
    });
  }

 private:
  Sums read_sums(const Arguments& jobs, const Job& job, U32 band) const {
    Sums sums(sides);
    for (int j = 0; j < sides; ++j) sums[j] = jobs.load_b(job, band + team.rank(), j);
    return sums;
  }

  std::vector<Entry> read_factors(const Arguments& jobs, const Job& job, U32 band, U32 first,
                                  int count) const {
    std::vector<Entry> factors(count);
    for (int i = 0; i < count; ++i) factors[i] = jobs.load_a(job, band + team.rank(), first + i);
    return factors;
  }

  /// Solves with the band's own triangle, and stores and returns this thread's row of the solution.
  std::vector<Entry> finish_band(const Arguments& jobs, const Job& job, U32 band, Sums sums) const {
    const U32 row = band + team.rank();
    const math::Pivot<Entry> pivot(jobs.load_a(job, row, row));
    const auto solution = [&](const Entry& sum) {
      return select(jobs.has_unit_diagonal(), sum, pivot.divide(sum));
    };
    loop(0, smaller(jobs.n() - band, team.size), kBurst, [&](U32 first) {
      const std::vector<Entry> factors = read_factors(jobs, job, band, band + first, kBurst);
      for (int i = 0; i < kBurst; ++i) {
        for (Variable<Entry>& sum : sums) {
          const Entry known = team.broadcast(solution(sum), first + i);
          sum = select(team.rank() > first + i, multiply_add(-factors[i], known, sum.get()),
                       sum.get());
        }
      }
    });
    std::vector<Entry> solved(sides);
    for (int j = 0; j < sides; ++j) {
      solved[j] = solution(sums[j]);
      when(jobs.has_side(job, j) & (row < jobs.n()), [&] { jobs.store_x(job, row, j, solved[j]); });
    }
    return solved;
  }
};

/// Such a triangle fits the shared memory of every device.
constexpr int most_rows_for_many_sides(std::int64_t element_bytes) {
  return element_bytes == 4 ? 64 : 32;
}

/// For many right-hand sides: each thread holds one, and the team shares the triangle.
template <class T>
struct SubstituteByColumns {
  using Entry = Traced<T>;
  using Arguments = TriangularJobs<T>;

  Team team;
  int capacity;

  int group_size() const { return team.group_size; }

  void trace(const Arguments& jobs) const {
    const auto job = jobs.job(team, team.size);
    std::vector<Variable<Entry>> rest(capacity);
    for (int i = 0; i < capacity; ++i) rest[i] = jobs.load_b(job, i, team.rank());

    // A line holds a column from the diagonal on. Teams start in different banks.
    const int per_team = capacity * capacity + (team.per_group() > 1 ? kVectorLength<T> : 0);
    const Shared<Entry> lines(team.per_group() * per_team);
    const auto start_of = [&](U32 line) { return team.place() * per_team + line * capacity; };
    jobs.read_a(team, job, [&](U32 row, U32 column, const Entry& entry) {
      lines.store(start_of(column) + (row - column), entry);
    });
    team.synchronize();
    return_if(!jobs.has_side(job, team.rank()));

    in_narrowing_steps(jobs.n(), capacity, [&](U32 step, int width) {
      const std::vector<Entry> line = load_runs(lines, start_of(step), width, kVectorLength<T>);
      when(!jobs.has_unit_diagonal(),
           [&] { rest[0] = math::Pivot<Entry>(line[0]).divide(rest[0]); });
      const Entry solved = rest[0];
      jobs.store_x(job, step, team.rank(), solved);
      const Entry opposite = -solved;
      for (int i = 1; i < width; ++i) rest[i - 1] = multiply_add(opposite, line[i], rest[i].get());
    });
  }
};

int power_of_two_for(std::int64_t count, int least, int most) {
  return static_cast<int>(power_of_two_above(std::clamp<std::int64_t>(count, least, most)));
}

bool has_few_sides(const TriangularSystems& systems) { return systems.x.size(kColumnDim) <= 8; }

/// That kernel is compiled for each size, which only a large batch repays.
bool suits_threads(const TriangularSystems& systems) {
  constexpr std::int64_t kMaxSystemBytes = 704;
  const std::int64_t n = systems.x.size(kRowDim);
  return systems.x.size(kBatchDim) >= 256 && n <= 8 && has_few_sides(systems) &&
         n * (n + systems.x.size(kColumnDim)) * systems.x.element_size() <= kMaxSystemBytes;
}

template <class T>
void solve_small(GpuBackend& backend, const TriangularSystems& systems) {
  const auto& [x, a, b, upper, unitriangular] = systems;
  const std::int64_t n = x.size(kRowDim);
  const auto launch = [&](const auto& kernel, int columns_per_job) {
    const std::int64_t jobs = TriangularJobs<T>::count(systems, columns_per_job);
    backend.launch(kernel, {divide_up(jobs, kernel.team.per_group())}, {systems, columns_per_job});
  };
  if (suits_threads(systems)) {
    const SubstituteInThreads<T> kernel{
        thread_layout(x), thread_layout(a), thread_layout(b), {upper, unitriangular}};
    backend.launch(kernel, {divide_up(x.size(kBatchDim), kernel.group_size())},
                   {x, a, b, x.size(kBatchDim)});
  } else if (has_few_sides(systems)) {
    using Kernel = SubstituteByRows<T>;
    const int sides = x.size(kColumnDim) == 1 ? 1 : 4;
    const int widest = std::clamp(backend.limits().subgroup_size, Kernel::kBurst, 32);
    const int threads = power_of_two_for(n, Kernel::kBurst, widest);
    launch(Kernel{{threads, 2 * widest}, sides, threads == widest}, sides);
  } else {
    const int capacity = power_of_two_for(n, kNarrowestStep, most_rows_for_many_sides(sizeof(T)));
    const int threads = power_of_two_for(x.size(kColumnDim), capacity <= 16 ? 16 : 32, 128);
    launch(SubstituteByColumns<T>{{threads, std::max(threads, 32)}, capacity}, threads);
  }
}

/// out = sides - a @ known, where `out` is stored by rows or by columns.
void subtract_product(GpuBackend& backend, const Tensor& out, const Tensor& sides, const Tensor& a,
                      const Tensor& known) {
  if (out.size(kColumnDim) > 1 && out.stride(kColumnDim) != 1) {
    backend.matrix_product(
        {transposed(out), transposed(known), transposed(a), transposed(sides), -1, 1});
  } else {
    backend.matrix_product({out, a, known, sides, -1, 1});
  }
}

/// The first part has `count` rows.
void solve_in_two_parts(GpuBackend& backend, const TriangularSystems& systems, std::int64_t count) {
  const auto& [x, a, b, upper, unitriangular] = systems;
  const std::int64_t n = x.size(kRowDim);
  const auto part = [&, from_end = upper](const Tensor& matrices, int dim, bool first) {
    const std::int64_t cut = from_end ? n - count : count;
    return first != from_end ? section(matrices, dim, 0, cut) : section(matrices, dim, cut, n);
  };
  const Tensor known = part(x, kRowDim, true);
  solve_triangular(backend, {known, part(part(a, kRowDim, true), kColumnDim, true),
                             part(b, kRowDim, true), upper, unitriangular});
  const Tensor rest = part(x, kRowDim, false);
  const Tensor rows = part(a, kRowDim, false);
  subtract_product(backend, rest, part(b, kRowDim, false), part(rows, kColumnDim, true), known);
  solve_triangular(backend, {rest, part(rows, kColumnDim, false), rest, upper, unitriangular});
}

}  // namespace

void solve_triangular(GpuBackend& backend, const TriangularSystems& systems) {
  const Tensor& x = systems.x;
  const std::int64_t n = x.size(kRowDim);
  if (x.numel() / n >= kIndexLimit) {
    fail<NotImplementedError>("there are {} right-hand sides in all; a GPU takes fewer than 2^31",
                              x.numel() / n);
  }
  const int most = has_few_sides(systems) ? most_rows_for_few_sides(x.element_size())
                                          : most_rows_for_many_sides(x.element_size());
  if (n > most) {
    solve_in_two_parts(backend, systems, divide_up(n, most) / 2 * most);
  } else {
    visit_matrix_dtype(x.dtype(),
                       [&]<class T>(std::type_identity<T>) { solve_small<T>(backend, systems); });
  }
}

}  // namespace rushlight::gpu
