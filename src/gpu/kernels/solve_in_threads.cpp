// The smallest systems: each thread holds one in its registers.

#include <algorithm>
#include <vector>

#include "gpu/kernels/solve.h"
#include "gpu/kernels/solve_parts.h"
#include "math/small_solve.h"

namespace rushlight::gpu {
namespace {

/// How matrices lie in memory. Those that follow each other without gaps are read by the whole
/// group, in order, and handed out through shared memory.
enum class Packing : std::uint8_t { Strided, RowMajor, ColumnMajor };

struct ThreadLayout {
  std::uint8_t n;
  std::uint8_t right_sides;
  std::uint8_t threads;
  Packing packing;
  /// The elements in one access to packed matrices.
  std::uint8_t run;

  int runs_per_matrix() const { return n * n / run; }
  /// An odd number of runs, so that neighbouring threads use different banks.
  int pitch() const { return (runs_per_matrix() | 1) * run; }
};

template <class T>
struct SolveInThreads : ThreadLayout {
  using Entry = Traced<T>;

  struct Arguments {
    SolveJobs<T> jobs;
    MatricesArgument<const T> a;
  };

  int group_size() const { return threads; }

  void trace(const Arguments& arguments) const {
    const auto job = arguments.jobs.job(global_index(), right_sides);
    const int width = n + right_sides;
    std::vector<Entry> entries(n * width);
    for (int i = 0; i < n; ++i) {
      for (int j = n; j < width; ++j) entries[i * width + j] = arguments.jobs.load_b(job, i, j - n);
    }
    const std::vector<Entry> a = packing == Packing::Strided ? read_strided(arguments.a, job.member)
                                                             : read_packed(arguments);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) {
        entries[i * width + j] = a[packing == Packing::ColumnMajor ? j * n + i : i * n + j];
      }
    }
    return_if(!job.exists);
    const math::SmallSystem<Entry> system(entries.data(), n, right_sides);
    arguments.jobs.report(job, cast<std::int32_t>(system.solve()));
    for (int j = n; j < width; ++j) {
      for (int i = 0; i < n; ++i) arguments.jobs.store_x(job, i, j - n, entries[i * width + j]);
    }
  }

 private:
  std::vector<Entry> read_strided(const MatricesArgument<const T>& a, U32 member) const {
    std::vector<Entry> matrix(n * n);
    for (int i = 0; i < n * n; ++i) matrix[i] = a.load(member, i / n, i % n);
    return matrix;
  }

  std::vector<Entry> read_packed(const Arguments& arguments) const {
    const U32 first = group_index() * threads;
    const U32 last_run = smaller(arguments.jobs.count() - first, threads) * runs_per_matrix() - 1;
    const Pointer<const T> source = arguments.a.at(first, 0, 0);
    std::vector<std::vector<Entry>> runs(runs_per_matrix());
    for (int i = 0; i < runs_per_matrix(); ++i) {
      runs[i] = source.load_run(smaller(thread_index() + i * threads, last_run) * run, run);
    }
    const Shared<Entry> staged(threads * pitch());
    for (int i = 0; i < runs_per_matrix(); ++i) {
      const U32 number = thread_index() + i * threads;
      staged.store_run(number * run + number / runs_per_matrix() * (pitch() - n * n), runs[i]);
    }
    barrier();
    std::vector<Entry> matrix = load_runs(staged, thread_index() * pitch(), n * n, run);
    for (Entry& entry : matrix) entry = arguments.a.value_of(entry);
    return matrix;
  }
};

/// What a thread can hold without spilling, and with registers left to work in.
constexpr std::int64_t kMaxSystemBytes = 704;

Packing packing_of(const Tensor& a) {
  const std::int64_t n = a.size(kRowDim);
  const auto has_strides = [&](std::int64_t row, std::int64_t column) {
    return a.strides() == IntArrayRef{n * n, row, column};
  };
  if (has_strides(n, 1)) return Packing::RowMajor;
  return has_strides(1, n) ? Packing::ColumnMajor : Packing::Strided;
}

ThreadLayout choose_layout(const LinearSystems& systems, const Limits& limits) {
  constexpr int kPreferredSharedBytes = 18 << 10;
  const auto n = static_cast<std::uint8_t>(systems.x.size(kRowDim));
  const std::int64_t columns = systems.x.size(kColumnDim);
  const std::int64_t bytes = systems.x.element_size();
  std::uint8_t right_sides = columns > 2 ? 4 : columns;
  while (n * (n + right_sides) * bytes > kMaxSystemBytes) right_sides /= 2;

  const ThreadLayout strided{n, right_sides, 64, Packing::Strided, 1};
  ThreadLayout packed{n, right_sides, 128, packing_of(systems.a),
                      static_cast<std::uint8_t>(kVectorBytes / bytes)};
  if (packed.packing == Packing::Strided || columns > right_sides) return strided;
  if (n * n % packed.run != 0 || !is_aligned(systems.a, packed.run)) packed.run = 1;
  const auto shared_bytes = [&] { return packed.threads * packed.pitch() * bytes; };
  while (packed.threads > 32 && shared_bytes() > kPreferredSharedBytes) packed.threads /= 2;
  return shared_bytes() <= limits.max_shared_bytes ? packed : strided;
}

}  // namespace

bool fits_in_thread(const LinearSystems& systems) {
  const std::int64_t n = systems.x.size(kRowDim);
  return n <= 8 && n * (n + 1) * systems.x.element_size() <= kMaxSystemBytes;
}

void solve_in_threads(GpuBackend& backend, const LinearSystems& systems, std::byte* signal) {
  const ThreadLayout layout = choose_layout(systems, backend.limits());
  visit_matrix_dtype(systems.x.dtype(), [&]<class T>(std::type_identity<T>) {
    const std::int64_t jobs = SolveJobs<T>::count(systems, layout.right_sides);
    backend.launch(SolveInThreads<T>{layout}, {ceil_div(jobs, layout.threads)},
                   {.jobs = {systems, layout.right_sides, signal}, .a = systems.a});
  });
}

}  // namespace rushlight::gpu
