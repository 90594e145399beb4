// The smallest matrices: each thread holds one in its registers.

#include <algorithm>
#include <vector>

#include "core/qr_parts.h"
#include "gpu/kernels/qr.h"
#include "gpu/kernels/thread_matrices.h"
#include "math/small_qr.h"

namespace rushlight::gpu {
namespace {

/// The frame hands out matrices row after row, so it is given their transposes.
struct Transposes {
  ThreadLayout a;
  ThreadLayout factors;
  ThreadLayout tau;
  ThreadLayout q;
  ThreadLayout r;
};

template <class T>
struct QrInThreads : Transposes {
  using Entry = Traced<T>;

  struct Arguments {
    MatricesArgument<const T> a;
    MatricesArgument<T> factors;
    MatricesArgument<T> tau;
    MatricesArgument<T> q;
    MatricesArgument<T> r;
    Argument<std::uint32_t> batch;
  };

  static int group_size() { return ThreadMatrices::kGroupSize; }

  void trace(const Arguments& arguments) const {
    const int m = a.columns;
    const int n = a.rows;
    ThreadMatrices mine(arguments.batch());
    std::vector<Entry> entries = mine.read(a, arguments.a);
    entries.resize(std::max(a.size(), q.size()));
    std::vector<Entry> taus(std::min(m, n));
    const math::SmallQr qr(entries.data(), taus.data(), m, std::min(m, n), m);
    qr.factor(n);
    if (factors.exists()) {
      mine.write(factors, arguments.factors, entries);
      mine.write(tau, arguments.tau, taus);
    }
    if (r.exists()) {
      std::vector<Entry> triangle(r.size());
      qr.copy_r(triangle.data(), r.columns, n, r.columns);
      mine.write(r, arguments.r, triangle);
    }
    if (q.exists()) {
      qr.form_q(q.rows);
      mine.write(q, arguments.q, entries);
    }
  }
};

}  // namespace

bool suits_threads(const QrPlan& plan) {
  // Unrolled code grows with the cube of the order, and a complex product is four real ones.
  const std::int64_t most = plan.a.element_size() > 8 ? 6 : 8;
  return std::max(plan.a.size(kRowDim), plan.a.size(kColumnDim)) <= most;
}

void factor_in_threads(GpuBackend& backend, const QrPlan& plan) {
  const Tensor a = transposed(plan.a);
  const Tensor factors = transposed_if_any(plan.factors);
  const Tensor q = transposed_if_any(plan.q);
  const Tensor r = transposed_if_any(plan.r);
  const Transposes layouts = {thread_layout(a), thread_layout(factors), thread_layout(plan.tau),
                              thread_layout(q), thread_layout(r)};
  const std::int64_t batch = a.size(kBatchDim);
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(QrInThreads<T>{layouts}, {divide_up(batch, ThreadMatrices::kGroupSize)},
                   {a, factors, plan.tau, q, r, batch});
  });
}

}  // namespace rushlight::gpu
