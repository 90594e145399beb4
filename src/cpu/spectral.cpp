#include "cpu/spectral.h"

#include <algorithm>

#include "core/matrices.h"
#include "core/qr_parts.h"
#include "cpu/lane_batch.h"
#include "cpu/small_spectral.h"
#include "cpu/spectral_lapack.h"

namespace rushlight::cpu {
namespace {

Matrices by_columns(const Tensor& matrices) { return matrices_of(transposed_if_any(matrices)); }

/// Returns false, having done nothing, if LAPACK is the faster. An eigenproblem has no `right`.
bool run_if_small(const LaneKernel<SmallSpectra>& kernel, const SvdPlan& plan) {
  constexpr std::int64_t kMaxScratchBytes = 3 << 20;
  const std::int64_t batch = plan.a.size(kBatchDim);
  const std::int64_t m = plan.a.size(kRowDim);
  const std::int64_t n = plan.a.size(kColumnDim);
  const bool vectors = plan.left.defined();
  const std::int64_t entries = m * (vectors ? plan.left.size(kColumnDim) : n) +
                               (plan.right.defined() ? n * n : 0) + kSpectralScratchPerRow * m;
  if (n > 160 || entries > kMaxScratchBytes / kernel.lanes / plan.a.element_size()) return false;
  // With every lane in use, lanes are about 256 / m times as fast as LAPACK for each member.
  const std::int64_t filled_lanes = std::min<std::int64_t>(batch, kernel.lanes);
  if (256 * filled_lanes < std::min<std::int64_t>(m, 256) * kernel.lanes) return false;
  const SmallSpectra spectra{.values = matrices_of(plan.values),
                             .left = by_columns(plan.left),
                             .right = by_columns(plan.right),
                             .a = by_columns(plan.a)};
  run_in_lanes(
      kernel, spectra, batch, plan.a.dtype(),
      {.scratch_entries = entries, .multiplications = n * n * (50 + (vectors ? 4 : 1) * m)});
  return true;
}

}  // namespace

void eigh(const EighPlan& plan) {
  const auto kernel = RUSHLIGHT_CHOSEN(small_eigh_kernel)(plan.a.dtype());
  if (!run_if_small(kernel, {plan.values, plan.vectors, {}, plan.a})) eigh_with_lapack(plan);
}

void svd(const SvdPlan& plan) {
  const auto kernel = RUSHLIGHT_CHOSEN(small_svd_kernel)(plan.a.dtype());
  if (!run_if_small(kernel, plan)) svd_with_lapack(plan);
}

}  // namespace rushlight::cpu
