// Middling systems: a team of threads holds one, each thread a row or a few in its registers.
//
// Rows are never exchanged. At each step the thread with the pivot puts its row in shared memory
// and retires, so the triangular factor builds up there in the right order. The others drop their
// first entry as they subtract, which keeps the pivot's column in the first register: the steps are
// then alike and can be a loop, where unrolling them would take minutes to compile.

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "gpu/kernels/solve.h"
#include "gpu/kernels/solve_parts.h"

namespace rushlight::gpu {
namespace {

/// Rows shrink as the steps go by, so each run of this many has a narrower loop. Long rows, whose
/// loops are slow to compile, take two such stages at a time.
constexpr int kStage = 8;

struct TeamLayout {
  /// n, rounded up to whole stages.
  int capacity;
  int right_sides;
  int vector_length;
  int team_size;
  /// Whether neighbours in memory are in one row of a, rather than in one column.
  int by_rows;

  int rows_per_thread() const { return static_cast<int>(ceil_div(capacity, team_size)); }
  int group_size() const { return std::max(team_size, 32); }
  int teams() const { return group_size() / team_size; }
  int right_side_run() const { return std::min(right_sides, vector_length); }
  /// Half of a at a time passes through shared memory on its way in. A row there is an odd number
  /// of vectors, so that neighbours use different banks.
  int staging_pitch() const { return capacity + vector_length; }
  /// Then the triangle takes its place. A stored row may run on into those that follow.
  int left_elements() const { return capacity * (capacity + vector_length) / 2 + 2 * kStage; }
  int team_elements() const { return left_elements() + capacity * right_sides + vector_length; }
};

/// A team's copy of [a | b]: in its registers, and as the triangular system in shared memory.
template <class T>
class TeamSystem {
  using Entry = Traced<T>;
  using Entries = std::vector<Variable<Entry>>;

 public:
  using Job = typename SolveJobs<T>::Job;

  TeamSystem(const TeamLayout& layout, U32 n)
      : layout_(layout),
        n_(n),
        memory_(layout.teams() * layout.team_elements()),
        origin_(thread_index() / layout.team_size * layout.team_elements()),
        election_(layout.team_size, layout.group_size()),
        rows_(layout.rows_per_thread()) {
    for (int i = 0; i < layout.rows_per_thread(); ++i) {
      const U32 index = thread_index() % layout.team_size + i * layout.team_size;
      rows_[i].index = smaller(index, n - 1);
      rows_[i].exists = index < n;
      rows_[i].waiting = index < n;
    }
  }

  void read_a(const MatricesArgument<const T>& a, U32 member) {
    // Neighbouring threads read neighbours in memory: a row each, or else a column each.
    std::vector<std::vector<Entry>> lines;
    for (Row& row : rows_) {
      row.left.resize(layout_.capacity);
      std::vector<Entry>& line = lines.emplace_back();
      for (int i = 0; i < layout_.capacity; ++i) {
        const U32 other = i <= layout_.capacity - kStage ? i : smaller(n_ - 1, i);
        line.push_back(layout_.by_rows ? a.load(member, other, row.index)
                                       : a.load(member, row.index, other));
      }
      if (!layout_.by_rows) std::ranges::copy(line, row.left.begin());
    }
    if (layout_.by_rows) {
      for (const int first : {0, layout_.capacity / 2}) take_rows_from_columns(lines, first);
    }
  }

  void read_b(const SolveJobs<T>& jobs, const Job& job) {
    for (Row& row : rows_) {
      row.right.resize(layout_.right_sides);
      for (int j = 0; j < layout_.right_sides; ++j) row.right[j] = jobs.load_b(job, row.index, j);
    }
  }

  /// Returns zero, or the position from 1 of the first pivot that is zero.
  I32 eliminate() {
    Variable<I32> info;
    U32 begin = 0;
    for (int width = layout_.capacity; width > 0;) {
      const int narrower = width - (width > 4 * kStage ? 2 * kStage : kStage);
      const U32 end = n_ - narrower;
      loop(begin, end, 1, [&](U32 step) {
        publish_pivot_row(step);
        note_pivot(info, subtract_pivot_row(step, width), step);
      });
      for (Row& row : rows_) row.left.resize(narrower);
      width = narrower;
      begin = end;
    }
    return info;
  }

  /// From here on, a thread's rows are those of the triangular system.
  void substitute() {
    for (Row& row : rows_) std::ranges::copy(load_right(row.index), row.right.begin());
    synchronize();
    for (int last = layout_.rows_per_thread() - 1; last >= 0; --last) {
      const Row& solving = rows_[last];
      const math::Pivot<Entry> pivot(memory_.load(start_of(solving.index)));
      const U32 end = smaller(n_, (last + 1) * layout_.team_size);
      loop(last * layout_.team_size, end, 1, [&](U32 forwards) {
        const U32 step = end - 1 - (forwards - last * layout_.team_size);
        when(solving.exists & (solving.index == step), [&] {
          std::vector<Entry> solved = values_of(solving.right);
          for (Entry& entry : solved) entry = pivot.divide(entry);
          store_right(step, solved);
        });
        synchronize();
        const std::vector<Entry> solved = load_right(step);
        for (Row& row : std::span(rows_).first(last + 1)) {
          const U32 past_diagonal = larger(step, row.index) - row.index;
          subtract(row.right, memory_.load(start_of(row.index) + past_diagonal), solved, 0);
        }
      });
    }
  }

  void write_x(const SolveJobs<T>& jobs, const Job& job) const {
    for (const Row& row : rows_) {
      const std::vector<Entry> x = load_right(row.index);
      when(row.exists, [&] {
        for (int j = 0; j < layout_.right_sides; ++j) jobs.store_x(job, row.index, j, x[j]);
      });
    }
  }

 private:
  struct Row {
    /// One that does not exist shadows the last.
    U32 index;
    Condition exists;
    /// It has yet to give a pivot.
    Variable<Condition> waiting;
    Entries left;
    Entries right;
  };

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
    synchronize();
    for (int j = first / layout_.team_size; j * layout_.team_size < first + count; ++j) {
      const U32 place = rows_[j].index - first;
      when(place < count, [&] {
        std::ranges::copy(
            load_runs(memory_, origin_ + place * pitch, layout_.capacity, layout_.vector_length),
            rows_[j].left.begin());
      });
    }
    synchronize();
  }

  void publish_pivot_row(U32 step) {
    U32 best_merit = 0;
    U32 best = 0;
    Condition running = false;
    for (int i = 0; i < layout_.rows_per_thread(); ++i) {
      const U32 merit = PivotElection::merit_of(rows_[i].left[0].get());
      const Condition better = i == 0 ? true : rows_[i].waiting & ((merit > best_merit) | !running);
      best_merit = select(better, merit, best_merit);
      best = select(better, U32(i), best);
      running = running | rows_[i].waiting;
    }
    const Condition elected = election_.wins(best_merit, running);
    // A store costs the same however few threads make it, so all of a thread's rows share one.
    when(elected, [&] {
      store_runs(memory_, start_of(step), pick(&Row::left, best), layout_.vector_length);
      store_right(step, pick(&Row::right, best));
    });
    for (int i = 0; i < layout_.rows_per_thread(); ++i) {
      rows_[i].waiting = rows_[i].waiting & !(elected & (best == i));
    }
    synchronize();
  }

  std::vector<Entry> pick(Entries Row::* part, U32 which) const {
    std::vector<Entry> picked = values_of(rows_[0].*part);
    for (int i = 1; i < layout_.rows_per_thread(); ++i) {
      for (std::size_t j = 0; j < picked.size(); ++j) {
        picked[j] = select(which == i, (rows_[i].*part)[j].get(), picked[j]);
      }
    }
    return picked;
  }

  math::Pivot<Entry> subtract_pivot_row(U32 step, int width) {
    const Entry top = memory_.load(start_of(step));
    const math::Pivot<Entry> pivot(top);
    std::vector<Entry> factors;
    factors.reserve(rows_.size());
    for (const Row& row : rows_) {
      // What retired rows hold could send the whole subgroup down division's slow path.
      factors.push_back(pivot.divide(select(row.waiting.get(), row.left[0].get(), top)));
    }
    const std::vector<Entry> left =
        load_runs(memory_, start_of(step), width, layout_.vector_length);
    const std::vector<Entry> right = load_right(step);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      subtract(rows_[i].left, factors[i], left, 1);
      subtract(rows_[i].right, factors[i], right, 0);
    }
    return pivot;
  }

  /// entries -= factor * other, moving each result `shift` places to the left.
  static void subtract(Entries& entries, const Entry& factor, const std::vector<Entry>& other,
                       std::size_t shift) {
    const Entry opposite = -factor;
    for (std::size_t j = shift; j < entries.size(); ++j) {
      entries[j - shift] = math::multiply_add(opposite, other[j], entries[j].get());
    }
  }

  void synchronize() const { team_barrier(layout_.team_size); }

  /// Where a row of the triangle has its diagonal. Each takes whole vectors.
  U32 start_of(U32 row) const {
    const int vector = layout_.vector_length;
    const U32 skipped = row / vector * vector;
    return origin_ + row * layout_.capacity - skipped * (2 * row - skipped - vector) / 2;
  }
  U32 start_of_right(U32 row) const {
    return origin_ + layout_.left_elements() + row * layout_.right_sides;
  }

  void store_right(U32 row, const std::vector<Entry>& entries) const {
    store_runs(memory_, start_of_right(row), entries, layout_.right_side_run());
  }
  std::vector<Entry> load_right(U32 row) const {
    return load_runs(memory_, start_of_right(row), layout_.right_sides, layout_.right_side_run());
  }

  const TeamLayout& layout_;
  U32 n_;
  Shared<Entry> memory_;
  U32 origin_;
  PivotElection election_;
  std::vector<Row> rows_;
};

template <class T>
struct SolveInTeams : TeamLayout {
  struct Arguments {
    SolveJobs<T> jobs;
    MatricesArgument<const T> a;
    Argument<std::uint32_t> n;
  };

  void trace(const Arguments& arguments) const {
    const SolveJobs<T>& jobs = arguments.jobs;
    const auto job = jobs.job(group_index() * teams() + thread_index() / team_size, right_sides);
    TeamSystem<T> system(*this, arguments.n());
    system.read_b(jobs, job);
    system.read_a(arguments.a, job.member);
    const I32 info = system.eliminate();
    system.substitute();
    return_if(!job.exists);
    system.write_x(jobs, job);
    when(thread_index() % team_size == 0, [&] { jobs.report(job, info); });
  }
};

std::optional<TeamLayout> choose_layout(const LinearSystems& systems, const Limits& limits) {
  constexpr int kMaxRowBytes = 512;
  constexpr int kMaxSize = 104;
  // Within a subgroup, several rows to a thread share the cost of passing on a pivot row.
  constexpr int kPreferredBytesPerThread = 320;
  const auto bytes = static_cast<int>(systems.x.element_size());
  if (systems.x.size(kRowDim) > std::min(kMaxRowBytes / bytes, kMaxSize)) return std::nullopt;
  const std::int64_t columns = systems.x.size(kColumnDim);
  const auto capacity = static_cast<int>(ceil_div(systems.x.size(kRowDim), kStage) * kStage);
  const int few_columns = columns <= 4 || bytes > 8 ? 4 : 8;
  const bool by_rows = systems.a.stride(kColumnDim) <= systems.a.stride(kRowDim);
  std::optional<TeamLayout> chosen;
  for (auto team = static_cast<int>(std::bit_ceil<unsigned>(capacity)); team >= kStage; team /= 2) {
    const TeamLayout layout{.capacity = capacity,
                            .right_sides = columns == 1 ? 1 : few_columns,
                            .vector_length = kVectorBytes / bytes,
                            .team_size = team,
                            .by_rows = by_rows};
    const int shared_bytes = layout.teams() * layout.team_elements() * bytes +
                             layout.group_size() * PivotElection::kBytesPerThread;
    const bool gains = team <= limits.subgroup_size &&
                       layout.rows_per_thread() * capacity * bytes <= kPreferredBytesPerThread;
    if (shared_bytes > limits.max_shared_bytes || (chosen && !gains)) break;
    chosen = layout;
  }
  return chosen;
}

}  // namespace

bool suits_teams(const LinearSystems& systems, const Limits& limits) {
  // Jobs factor the same matrix again and again, which tells once they fill the device.
  const std::int64_t columns = systems.x.size(kColumnDim);
  const bool wasteful =
      systems.x.size(kRowDim) > 32 && columns > 128 && systems.x.size(kBatchDim) * columns > 4096;
  return !wasteful && choose_layout(systems, limits).has_value();
}

void solve_in_teams(GpuBackend& backend, const LinearSystems& systems, std::byte* signal) {
  const TeamLayout layout = *choose_layout(systems, backend.limits());
  const Tensor& a = systems.a;
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    const std::int64_t jobs = SolveJobs<T>::count(systems, layout.right_sides);
    backend.launch(SolveInTeams<T>{layout}, {ceil_div(jobs, layout.teams())},
                   {.jobs = {systems, layout.right_sides, signal}, .a = a, .n = a.size(kRowDim)});
  });
}

}  // namespace rushlight::gpu
