// The smallest matrices: each thread holds one in its registers.

#include <vector>

#include "gpu/kernels/failures.h"
#include "gpu/kernels/lu.h"
#include "gpu/kernels/lu_parts.h"
#include "gpu/kernels/thread_matrices.h"
#include "math/small_lu.h"

namespace rushlight::gpu {
namespace {

struct ThreadLayouts {
  LuGoal goal;
  bool pivoting;
  ThreadLayout a;
  ThreadLayout b;
  /// The factors, or x.
  ThreadLayout out;
  ThreadLayout pivots;
};

template <class T>
struct EliminateInThreads : ThreadLayouts {
  using Entry = Traced<T>;
  using Lu = math::SmallLu<Entry>;

  struct Arguments {
    MatricesArgument<const T> a;
    MatricesArgument<const T> b;
    MatricesArgument<T> out;
    MatricesArgument<std::int32_t> pivots;
    DeterminantArgument<T> determinants;
    InfoArgument info;
    Argument<std::uint32_t> batch;
  };

  static int group_size() { return ThreadMatrices::kGroupSize; }

  void trace(const Arguments& arguments) const {
    ThreadMatrices mine(arguments.batch());
    const int n = a.rows;
    const int k = right_sides();
    std::vector<Entry> entries = read_system(mine, arguments);
    std::vector<typename Lu::Index> chosen(n);
    const Lu lu(entries.data(), chosen.data(), {n, n, k, n + k});
    const I32 info = cast<std::int32_t>(lu.factor(pivoting, goal == LuGoal::Factors));
    if (goal == LuGoal::Determinant) {
      when(mine.exists(), [&] { arguments.determinants.store(mine.member(), lu.determinant()); });
      return;
    }
    if (goal == LuGoal::Factors) {
      std::vector<I32> rows(n);
      for (int i = 0; i < n; ++i) rows[i] = cast<std::int32_t>(chosen[i]) + 1;
      mine.write(pivots, arguments.pivots, rows);
      mine.write(out, arguments.out, entries);
    } else {
      lu.substitute();
      std::vector<Entry> x(n * k);
      for (int i = 0; i < n * k; ++i) x[i] = lu.row(i / k)[n + i % k];
      mine.write(out, arguments.out, x);
    }
    when(mine.exists(), [&] { arguments.info.report(mine.member(), info); });
  }

 private:
  int right_sides() const { return goal == LuGoal::Inverse ? a.rows : b.columns; }

  /// The rows of [a | b].
  std::vector<Entry> read_system(ThreadMatrices& mine, const Arguments& arguments) const {
    const auto fetched = mine.fetch(b, arguments.b);
    const std::vector<Entry> left = mine.read(a, arguments.a);
    const std::vector<Entry> right = mine.receive(fetched);
    std::vector<Entry> entries;
    for (int i = 0; i < a.rows; ++i) {
      for (int j = 0; j < a.columns; ++j) entries.push_back(left[i * a.columns + j]);
      for (int j = 0; j < right_sides(); ++j) {
        entries.push_back(b.exists() ? right[i * b.columns + j]
                                     : math::from_real<Entry>(i == j ? 1 : 0));
      }
    }
    return entries;
  }
};

}  // namespace

bool lu_suits_threads(const LuPlan& plan) {
  // What a thread can hold without spilling, and with registers left to work in.
  constexpr std::int64_t kMaxSystemBytes = 720;
  // The time to compile grows with the cube of this.
  constexpr std::int64_t kMaxSize = 10;
  const std::int64_t n = plan.rows();
  const std::int64_t k = plan.right_sides();
  return n == plan.columns() && n <= kMaxSize && k <= 8 &&
         n * (n + k) * plan.a.element_size() <= kMaxSystemBytes;
}

void eliminate_in_threads(GpuBackend& backend, const LuPlan& plan, std::byte* signal) {
  const Tensor& out = plan.goal == LuGoal::Factors ? plan.factors : plan.x;
  const ThreadLayouts layouts{.goal = plan.goal,
                              .pivoting = plan.pivoting,
                              .a = thread_layout(plan.a),
                              .b = thread_layout(plan.b),
                              .out = thread_layout(out),
                              .pivots = thread_layout(plan.pivots)};
  const InfoArgument info{plan.info.defined() ? plan.info.data_ptr() : nullptr, signal};
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(EliminateInThreads<T>{layouts},
                   {divide_up(plan.batch(), ThreadMatrices::kGroupSize)},
                   {plan.a, plan.b, out, plan.pivots, plan, info, plan.batch()});
  });
}

}  // namespace rushlight::gpu
