// The smallest systems: each thread holds one in its registers.

#include <algorithm>
#include <vector>

#include "gpu/kernels/solve.h"
#include "gpu/kernels/solve_parts.h"
#include "math/small_solve.h"

namespace rushlight::gpu {
namespace {

/// How matrices lie in memory. Those that follow each other without gaps are read by the whole
/// group, and handed out through shared memory: a piece of each at a time, since what a group takes
/// of that memory limits how many groups run at once.
enum class Packing : std::uint8_t { Strided, RowMajor, ColumnMajor };

struct ThreadLayout {
  std::uint8_t n;
  std::uint8_t right_sides;
  Packing packing;
  /// The elements in one access to packed matrices.
  std::uint8_t run;
};

constexpr int kThreads = 64;
constexpr int kPieceBytes = 128;

template <class T>
struct SolveInThreads : ThreadLayout {
  using Entry = Traced<T>;

  struct Arguments {
    SolveJobs<T> jobs;
    MatricesArgument<const T> a;
  };

  static int group_size() { return kThreads; }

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

  /// A run that this thread loaded, and its place among the group's pieces.
  struct Delivery {
    std::vector<Entry> entries;
    U32 place;
  };

  int piece_length() const { return std::min<int>(kPieceBytes / sizeof(T), n * n); }
  /// An odd number of runs, so that neighbouring threads use different banks.
  int pitch() const { return (piece_length() / run | 1) * run; }

  /// This thread's share of the piece that starts at entry `first` of each of the group's matrices.
  std::vector<Delivery> fetch_piece(const Arguments& arguments, int first) const {
    const U32 first_member = group_index() * kThreads;
    const U32 last_owner = arguments.jobs.count() - first_member - 1;
    const int runs = std::min(piece_length(), n * n - first) / run;
    std::vector<Delivery> deliveries;
    for (int i = 0; i < runs; ++i) {
      const U32 owner = (thread_index() + i * kThreads) / runs;
      const U32 offset = (thread_index() + i * kThreads) % runs * run;
      const Pointer<const T> source =
          arguments.a.at(first_member, 0, 0) + (smaller(owner, last_owner) * (n * n) + offset);
      deliveries.push_back({source.load_run(first, run), owner * pitch() + offset});
    }
    return deliveries;
  }

  std::vector<Entry> read_packed(const Arguments& arguments) const {
    std::vector<std::vector<Delivery>> pieces;
    for (int first = 0; first < n * n; first += piece_length()) {
      pieces.push_back(fetch_piece(arguments, first));
    }
    const Shared<Entry> staged(kThreads * pitch());
    std::vector<Entry> matrix;
    for (const std::vector<Delivery>& piece : pieces) {
      if (!matrix.empty()) barrier();
      for (const auto& [entries, place] : piece) staged.store_run(place, entries);
      barrier();
      const auto length = static_cast<int>(piece.size()) * run;
      for (const Entry& entry : load_runs(staged, thread_index() * pitch(), length, run)) {
        matrix.push_back(arguments.a.value_of(entry));
      }
    }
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

ThreadLayout choose_layout(const LinearSystems& systems) {
  const auto n = static_cast<std::uint8_t>(systems.x.size(kRowDim));
  const std::int64_t columns = systems.x.size(kColumnDim);
  const std::int64_t bytes = systems.x.element_size();
  std::uint8_t right_sides = columns > 2 ? 4 : columns;
  while (n * (n + right_sides) * bytes > kMaxSystemBytes) right_sides /= 2;

  const Packing packing = columns > right_sides ? Packing::Strided : packing_of(systems.a);
  const auto run = static_cast<std::uint8_t>(kVectorBytes / bytes);
  const bool has_runs =
      packing != Packing::Strided && n * n % run == 0 && is_aligned(systems.a, run);
  return {n, right_sides, packing, has_runs ? run : std::uint8_t{1}};
}

}  // namespace

bool suits_threads(const LinearSystems& systems) {
  const std::int64_t n = systems.x.size(kRowDim);
  return n <= 8 && n * (n + 1) * systems.x.element_size() <= kMaxSystemBytes;
}

void solve_in_threads(GpuBackend& backend, const LinearSystems& systems, std::byte* signal) {
  const ThreadLayout layout = choose_layout(systems);
  visit_matrix_dtype(systems.x.dtype(), [&]<class T>(std::type_identity<T>) {
    const std::int64_t jobs = SolveJobs<T>::count(systems, layout.right_sides);
    backend.launch(SolveInThreads<T>{layout}, {ceil_div(jobs, kThreads)},
                   {.jobs = {systems, layout.right_sides, signal}, .a = systems.a});
  });
}

}  // namespace rushlight::gpu
