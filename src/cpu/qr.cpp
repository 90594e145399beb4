#include "cpu/qr.h"

#include <algorithm>

#include "core/matrices.h"
#include "cpu/blas.h"
#include "cpu/lane_batch.h"
#include "cpu/small_qr.h"

namespace rushlight::cpu {
namespace {

std::int64_t columns_of(const Tensor& matrices) {
  return matrices.defined() ? matrices.size(kColumnDim) : 0;
}

/// Lanes take as long for one member as for a full set, while LAPACK is slow on small matrices and
/// gains with their size.
bool suits_lanes(const Tensor& matrices, std::int64_t reflectors, std::int64_t scratch_entries,
                 int lanes) {
  constexpr std::int64_t kMaxScratchBytes = 3 << 20;
  if (scratch_entries > kMaxScratchBytes / lanes / matrices.element_size()) return false;
  if (scratch_entries <= 2500) return true;
  const std::int64_t filled_lanes = std::min<std::int64_t>(matrices.size(kBatchDim), lanes);
  return 220 * filled_lanes >= std::max<std::int64_t>(reflectors, 48) * lanes;
}

}  // namespace

void factor_qr(const QrPlan& plan) {
  const auto& [a, factors, tau, q, r] = plan;
  const std::int64_t m = a.size(kRowDim);
  const std::int64_t n = a.size(kColumnDim);
  const std::int64_t k = std::min(m, n);
  const std::int64_t r_entries = q.defined() && r.defined() ? r.size(kRowDim) * n : 0;
  const std::int64_t scratch = (m | 1) * (1 + std::max(n, columns_of(q))) + r_entries;
  const auto kernel = RUSHLIGHT_CHOSEN(small_qr_kernel)(a.dtype());
  if (suits_lanes(a, k, scratch, kernel.lanes)) {
    run_in_lanes(
        kernel,
        {matrices_of(a), matrices_of(factors), matrices_of(tau), matrices_of(q), matrices_of(r)},
        a.size(kBatchDim), a.dtype(), {scratch, m * k * (n + columns_of(q))});
    return;
  }
  const double multiplications = static_cast<double>(m * k) * static_cast<double>(n);
  for_blas_ranges(a.size(kBatchDim), multiplications, [&](std::int64_t begin, std::int64_t end) {
    factor_qr_with_lapack(plan, begin, end);
  });
}

void apply_reflectors(const ReflectorPlan& plan) {
  const auto& [out, reflectors, tau, c, adjoint] = plan;
  const std::int64_t m = out.size(kRowDim);
  const std::int64_t p = out.size(kColumnDim);
  const std::int64_t k = reflectors.size(kColumnDim);
  const std::int64_t scratch = (m | 1) * (1 + p + (c.defined() ? k : 0));
  const auto kernel = RUSHLIGHT_CHOSEN(small_reflection_kernel)(out.dtype());
  if (suits_lanes(out, k, scratch, kernel.lanes)) {
    run_in_lanes(
        kernel,
        {matrices_of(out), matrices_of(reflectors), matrices_of(tau), matrices_of(c), adjoint},
        out.size(kBatchDim), out.dtype(), {scratch, 2 * m * k * p});
    return;
  }
  const double multiplications = 2 * static_cast<double>(m * k) * static_cast<double>(p);
  for_blas_ranges(out.size(kBatchDim), multiplications, [&](std::int64_t begin, std::int64_t end) {
    apply_reflectors_with_lapack(plan, begin, end);
  });
}

}  // namespace rushlight::cpu
