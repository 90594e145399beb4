#include "cpu/qr.h"

#include <algorithm>

#include "core/matrices.h"
#include "core/qr_parts.h"
#include "cpu/lane_batch.h"
#include "cpu/small_qr.h"

namespace rushlight::cpu {
namespace {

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
  const std::int64_t q_columns = size_if_any(q, kColumnDim);
  const std::int64_t r_entries = q.defined() ? size_if_any(r, kRowDim) * n : 0;
  const std::int64_t scratch = (m | 1) * (1 + std::max(n, q_columns)) + r_entries;
  const auto kernel = RUSHLIGHT_CHOSEN(small_qr_kernel)(a.dtype());
  if (!suits_lanes(a, k, scratch, kernel.lanes)) return factor_qr_with_lapack(plan);
  run_in_lanes(
      kernel,
      {matrices_of(a), matrices_of(factors), matrices_of(tau), matrices_of(q), matrices_of(r)},
      a.size(kBatchDim), a.dtype(), {scratch, m * k * (n + q_columns)});
}

void apply_reflectors(const ReflectorPlan& plan) {
  const auto& [out, reflectors, tau, c, adjoint] = plan;
  const std::int64_t m = out.size(kRowDim);
  const std::int64_t p = out.size(kColumnDim);
  const std::int64_t k = reflectors.size(kColumnDim);
  const std::int64_t scratch = (m | 1) * (1 + p + (c.defined() ? k : 0));
  const auto kernel = RUSHLIGHT_CHOSEN(small_reflection_kernel)(out.dtype());
  if (!suits_lanes(out, k, scratch, kernel.lanes)) return apply_reflectors_with_lapack(plan);
  run_in_lanes(
      kernel,
      {matrices_of(out), matrices_of(reflectors), matrices_of(tau), matrices_of(c), adjoint},
      out.size(kBatchDim), out.dtype(), {scratch, 2 * m * k * p});
}

}  // namespace rushlight::cpu
