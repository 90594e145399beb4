// Middling systems: a team of threads holds one, each thread a row in its registers.
//
// Rows are never exchanged. At each step the thread with the pivot puts its row in shared memory
// and retires, so the triangular factor builds up there in the right order. The others drop their
// first entry as they subtract, which keeps the pivot's column in the first register: the steps are
// then alike and can be a loop, where unrolling them would take minutes to compile.

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "gpu/kernels/solve.h"
#include "gpu/kernels/solve_parts.h"

namespace rushlight::gpu {
namespace {

/// Rows shrink as the steps go by, so each run of this many has a narrower loop.
constexpr int kStage = 8;

struct TeamLayout {
  /// n, rounded up to whole stages.
  int capacity;
  int right_sides;
  int vector_length;

  int team_size() const { return static_cast<int>(std::bit_ceil<unsigned>(capacity)); }
  int group_size() const { return std::max(team_size(), 32); }
  int teams() const { return group_size() / team_size(); }
  int right_side_run() const { return std::min(right_sides, vector_length); }
  /// A row in shared memory is an odd number of vectors, so that neighbours use different banks.
  int pitch() const {
    return capacity + (static_cast<int>(ceil_div(right_sides, vector_length)) | 1) * vector_length;
  }
  int team_elements() const { return capacity * pitch() + vector_length; }
};

/// A team's copy of [a | b] in shared memory, which becomes the triangular system.
template <class T>
class TeamSystem {
  using Entry = Traced<T>;
  using Row = std::vector<Variable<Entry>>;

 public:
  TeamSystem(const TeamLayout& layout, U32 n)
      : layout_(layout),
        n_(n),
        lane_(thread_index() % layout.team_size()),
        own_(smaller(lane_, n - 1)),
        memory_(layout.teams() * layout.team_elements()),
        origin_(thread_index() / layout.team_size() * layout.team_elements()),
        election_(layout.team_size(), layout.group_size()) {}

  Condition has_row() const { return lane_ < n_; }
  U32 own_row() const { return own_; }

  /// Reads neighbouring entries of `lines` together, and returns this thread's row.
  std::vector<Entry> read(const MatricesArgument<const T>& lines, Condition lines_are_rows,
                          U32 member) const {
    const int capacity = layout_.capacity;
    std::vector<Entry> entries(capacity);
    for (int i = 0; i < capacity; ++i) {
      entries[i] = lines.load(member, i <= capacity - kStage ? i : smaller(n_ - 1, i), own_);
    }
    const U32 line_step = select(lines_are_rows, U32(layout_.pitch()), 1);
    const U32 first = origin_ + own_ * select(lines_are_rows, U32(1), layout_.pitch());
    when(has_row(), [&] {
      for (int i = 0; i < capacity; ++i) memory_.store(first + line_step * i, entries[i]);
    });
    team_barrier(layout_.team_size());
    entries = load_runs(memory_, start_of(own_), capacity, layout_.vector_length);
    team_barrier(layout_.team_size());
    return entries;
  }

  /// Returns zero, or the position from 1 of the first pivot that is zero.
  I32 eliminate(const std::vector<Entry>& a_row, const std::vector<Entry>& b_row) const {
    Row left(a_row.begin(), a_row.end());
    Row right(b_row.begin(), b_row.end());
    Variable<Condition> waiting(has_row());
    Variable<I32> info;
    U32 begin = 0;
    for (int width = layout_.capacity; width > 0; width -= kStage) {
      const U32 end = n_ - (width - kStage);
      left.erase(left.begin() + width, left.end());
      loop(begin, end, 1,
           [&](U32 step) { note_pivot(info, eliminate_column(step, left, right, waiting), step); });
      begin = end;
    }
    return info;
  }

  /// Returns this thread's row of the solution.
  std::vector<Entry> substitute() const {
    const math::Pivot<Entry> pivot(memory_.load(start_of(own_)));
    const std::vector<Entry> initial = load_right(own_);
    Row right(initial.begin(), initial.end());
    team_barrier(layout_.team_size());
    loop(n_, [&](U32 done) {
      const U32 step = n_ - 1 - done;
      when(lane_ == step, [&] {
        std::vector<Entry> solved = values_of(right);
        for (Entry& entry : solved) entry = pivot.divide(entry);
        store_right(step, solved);
      });
      team_barrier(layout_.team_size());
      const Entry factor = memory_.load(start_of(own_) + larger(step, own_) - own_);
      subtract(right, factor, load_right(step), 0);
    });
    return load_right(own_);
  }

 private:
  math::Pivot<Entry> eliminate_column(U32 step, Row& left, Row& right,
                                      Variable<Condition>& waiting) const {
    const Condition elected = election_.wins(PivotElection::merit_of(left[0].get()), waiting);
    when(elected, [&] {
      store_runs(start_of(step), values_of(left), layout_.vector_length);
      store_right(step, values_of(right));
    });
    waiting = waiting.get() & !elected;
    team_barrier(layout_.team_size());
    const std::vector<Entry> top =
        load_runs(memory_, start_of(step), static_cast<int>(left.size()), layout_.vector_length);
    const math::Pivot<Entry> pivot(top[0]);
    // What retired threads hold could send the whole subgroup down division's slow path.
    const Entry factor = pivot.divide(select(waiting.get(), left[0].get(), top[0]));
    subtract(left, factor, top, 1);
    subtract(right, factor, load_right(step), 0);
    return pivot;
  }

  /// row -= factor * other, moving each result `shift` places to the left.
  static void subtract(Row& row, const Entry& factor, const std::vector<Entry>& other,
                       std::size_t shift) {
    const Entry opposite = -factor;
    for (std::size_t j = shift; j < row.size(); ++j) {
      row[j - shift] = math::multiply_add(opposite, other[j], row[j].get());
    }
  }

  U32 start_of(U32 row) const { return origin_ + row * layout_.pitch(); }

  void store_runs(U32 first, std::span<const Entry> entries, int run) const {
    for (std::size_t i = 0; i < entries.size(); i += run) {
      memory_.store_run(first + i, entries.subspan(i, run));
    }
  }
  void store_right(U32 row, const std::vector<Entry>& entries) const {
    store_runs(start_of(row) + layout_.capacity, entries, layout_.right_side_run());
  }
  std::vector<Entry> load_right(U32 row) const {
    return load_runs(memory_, start_of(row) + layout_.capacity, layout_.right_sides,
                     layout_.right_side_run());
  }

  const TeamLayout& layout_;
  U32 n_;
  U32 lane_;
  /// Spare threads shadow the last row.
  U32 own_;
  Shared<Entry> memory_;
  U32 origin_;
  PivotElection election_;
};

template <class T>
struct SolveInTeams : TeamLayout {
  struct Arguments {
    SolveJobs<T> jobs;
    /// a or its transpose, whichever has the shorter step along a row.
    MatricesArgument<const T> lines;
    Argument<std::uint32_t> lines_are_rows;
    Argument<std::uint32_t> n;
  };

  void trace(const Arguments& arguments) const {
    const SolveJobs<T>& jobs = arguments.jobs;
    const auto job = jobs.job(group_index() * teams() + thread_index() / team_size(), right_sides);
    const TeamSystem<T> system(*this, arguments.n());
    std::vector<Traced<T>> b(right_sides);
    for (int j = 0; j < right_sides; ++j) b[j] = jobs.load_b(job, system.own_row(), j);
    const auto a = system.read(arguments.lines, arguments.lines_are_rows() != 0, job.member);
    const I32 info = system.eliminate(a, b);
    const std::vector<Traced<T>> x = system.substitute();
    return_if(!(job.exists & system.has_row()));
    for (int j = 0; j < right_sides; ++j) jobs.store_x(job, system.own_row(), j, x[j]);
    when(system.own_row() == 0, [&] { jobs.report(job, info); });
  }
};

TeamLayout choose_layout(const LinearSystems& systems) {
  const auto bytes = static_cast<int>(systems.x.element_size());
  const std::int64_t columns = systems.x.size(kColumnDim);
  return {.capacity = static_cast<int>(ceil_div(systems.x.size(kRowDim), kStage) * kStage),
          .right_sides = columns == 1                ? 1
                         : columns <= 4 || bytes > 8 ? 4
                                                     : 8,
          .vector_length = kVectorBytes / bytes};
}

}  // namespace

bool fits_in_team(const LinearSystems& systems, const Limits& limits) {
  constexpr std::int64_t kMaxRowBytes = 512;
  const std::int64_t bytes = systems.x.element_size();
  if (systems.x.size(kRowDim) * bytes > kMaxRowBytes) return false;
  const TeamLayout layout = choose_layout(systems);
  return layout.teams() * layout.team_elements() * bytes +
             layout.group_size() * PivotElection::kBytesPerThread <=
         limits.max_shared_bytes;
}

void solve_in_teams(GpuBackend& backend, const LinearSystems& systems, std::byte* signal) {
  const TeamLayout layout = choose_layout(systems);
  const Tensor& a = systems.a;
  const bool by_rows = a.stride(kColumnDim) <= a.stride(kRowDim);
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    const std::int64_t jobs = SolveJobs<T>::count(systems, layout.right_sides);
    backend.launch(SolveInTeams<T>{layout}, {ceil_div(jobs, layout.teams())},
                   {.jobs = {systems, layout.right_sides, signal},
                    .lines = by_rows ? a : transposed(a),
                    .lines_are_rows = by_rows,
                    .n = a.size(kRowDim)});
  });
}

}  // namespace rushlight::gpu
