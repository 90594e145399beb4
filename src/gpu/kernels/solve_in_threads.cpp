// The smallest systems: each thread holds one in its registers.

#include <algorithm>
#include <vector>

#include "gpu/kernels/solve.h"
#include "gpu/kernels/solve_parts.h"
#include "gpu/kernels/thread_matrices.h"
#include "math/small_solve.h"

namespace rushlight::gpu {
namespace {

template <class T>
struct SolveInThreads {
  using Entry = Traced<T>;

  ThreadLayout a;
  ThreadLayout b;
  ThreadLayout x;

  struct Arguments {
    MatricesArgument<const T> a;
    MatricesArgument<const T> b;
    MatricesArgument<T> x;
    InfoArgument info;
    Argument<std::uint32_t> batch;
  };

  static int group_size() { return ThreadMatrices::kGroupSize; }

  void trace(const Arguments& arguments) const {
    ThreadMatrices mine(arguments.batch());
    const auto fetched = mine.fetch(b, arguments.b);
    const std::vector<Entry> left = mine.read(a, arguments.a);
    std::vector<Entry> right = mine.receive(fetched);
    const int n = a.rows;
    const int k = b.columns;
    std::vector<Entry> entries;
    for (int i = 0; i < n; ++i) {
      entries.insert(entries.end(), left.begin() + i * n, left.begin() + (i + 1) * n);
      entries.insert(entries.end(), right.begin() + i * k, right.begin() + (i + 1) * k);
    }
    const I32 info = cast<std::int32_t>(math::SmallSystem(entries.data(), n, k).solve());
    for (int i = 0; i < n * k; ++i) right[i] = entries[i / k * (n + k) + n + i % k];
    mine.write(x, arguments.x, right);
    when(mine.exists(), [&] { arguments.info.report(mine.member(), info); });
  }
};

/// What a thread can hold without spilling, and with registers left to work in.
constexpr std::int64_t kMaxSystemBytes = 704;

}  // namespace

bool suits_threads(const LinearSystems& systems) {
  const std::int64_t n = systems.x.size(kRowDim);
  const std::int64_t k = systems.x.size(kColumnDim);
  return n <= 8 && k <= 8 && n * (n + k) * systems.x.element_size() <= kMaxSystemBytes;
}

void solve_in_threads(GpuBackend& backend, const LinearSystems& systems, std::byte* signal) {
  const std::int64_t batch = systems.x.size(kBatchDim);
  visit_matrix_dtype(systems.x.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(SolveInThreads<T>{thread_layout(systems.a), thread_layout(systems.b),
                                     thread_layout(systems.x)},
                   {ceil_div(batch, ThreadMatrices::kGroupSize)},
                   {systems.a, systems.b, systems.x, {systems.info.data_ptr(), signal}, batch});
  });
}

}  // namespace rushlight::gpu
