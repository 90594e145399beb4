#include "gpu/kernels/spectral.h"

#include <algorithm>

#include "core/fail.h"
#include "core/matrices.h"
#include "core/qr_parts.h"

namespace rushlight::gpu {
namespace {

/// Positions within a matrix are counted in 32 bits.
constexpr std::int64_t kMaxOrder = 32768;
/// The QR iteration takes fewer launches than divide and conquer, but is serial.
constexpr std::int64_t kMaxSweptOrder = 32;
/// A batch is worked on in pieces of this many entries, which bounds the workspaces.
constexpr std::int64_t kEntriesPerPiece = 1 << 25;

Condensed condense(GpuBackend& backend, const SpectralProblem& problem) {
  const Tensor& a = problem.a;
  const std::int64_t batch = a.size(kBatchDim);
  const std::int64_t n = a.size(kRowDim);
  Condensed condensed;
  condensed.bands = allocate_tensor({batch, n, 2}, problem.values.dtype(), a.device());
  condensed.roots = allocate_tensor(batch, problem.values.dtype(), a.device());
  for (int side = 0; side < problem.side_count(); ++side) {
    condensed.reflectors[side] = allocate_by_columns(a, batch, n, n);
    condensed.tau[side] = allocate_tensor({batch, n}, a.dtype(), a.device());
  }
  const bool fits = suits_groups(problem, backend.limits());
  (fits ? condense_in_groups : condense_in_steps)(backend, problem, condensed);
  return condensed;
}

void decompose_square(GpuBackend& backend, const SpectralProblem& problem) {
  const std::int64_t n = problem.a.size(kRowDim);
  const Condensed condensed = condense(backend, problem);
  if (problem.side_count() == 0) return bisect_bands(backend, problem, condensed);
  const auto diagonalize = n <= kMaxSweptOrder ? sweep_bands : merge_bands;
  arrange_spectra(backend, problem, diagonalize(backend, problem, condensed), condensed.roots);
  for (int side = 0; side < problem.side_count(); ++side) {
    const std::int64_t first = problem.hermitian ? 1 : side;
    const Tensor vectors = section(problem.sides[side], kRowDim, first, n);
    const Tensor lower_rows = section(condensed.reflectors[side], kRowDim, first, n);
    backend.apply_reflectors({.out = vectors,
                              .reflectors = section(lower_rows, kColumnDim, 0, n - first),
                              .tau = section(condensed.tau[side], 1, 0, n - first),
                              .c = vectors});
  }
}

/// a = Q R, and the square R has the same values and right vectors.
void decompose_tall(GpuBackend& backend, const SpectralProblem& problem) {
  const auto& [hermitian, values, sides, a] = problem;
  const std::int64_t batch = a.size(kBatchDim);
  const std::int64_t m = a.size(kRowDim);
  const std::int64_t n = a.size(kColumnDim);
  QrPlan qr{.a = a, .factors = {}, .tau = {}, .q = {}, .r = allocate_by_columns(a, batch, n, n)};
  if (problem.side_count() == 0) {
    backend.factor_qr(qr);
    return backend.svd({.values = values, .left = {}, .right = {}, .a = qr.r});
  }
  qr.factors = allocate_by_columns(a, batch, m, n);
  qr.tau = allocate_tensor({batch, n}, a.dtype(), a.device());
  backend.factor_qr(qr);
  const Tensor corner = allocate_by_columns(a, batch, n, n);
  backend.svd({.values = values, .left = corner, .right = sides[1], .a = qr.r});

  const Tensor& left = sides[0];
  fill_elements(left, 0);
  copy_elements(section(section(left, kRowDim, 0, n), kColumnDim, 0, n), corner);
  if (left.size(kColumnDim) > n) {
    const std::int64_t start = left.storage_offset() + n * (m + 1);
    fill_elements(restride(left, {batch, m - n}, {m * m, m + 1}, start), 1);
  }
  backend.apply_reflectors({.out = left, .reflectors = qr.factors, .tau = qr.tau, .c = left});
}

SpectralProblem piece_of(SpectralProblem problem, std::int64_t begin, std::int64_t end) {
  for (Tensor* tensor : {&problem.values, &problem.sides[0], &problem.sides[1], &problem.a}) {
    if (tensor->defined()) *tensor = section(*tensor, kBatchDim, begin, end);
  }
  return problem;
}

void decompose(GpuBackend& backend, const SpectralProblem& problem) {
  const std::int64_t batch = problem.a.size(kBatchDim);
  const std::int64_t m = problem.a.size(kRowDim);
  const std::int64_t n = problem.a.size(kColumnDim);
  const std::int64_t pieces = divide_up(batch, divide_up(kEntriesPerPiece, m * n));
  if (pieces > 1) {
    const std::int64_t step = divide_up(batch, pieces);
    for (std::int64_t begin = 0; begin < batch; begin += step) {
      decompose(backend, piece_of(problem, begin, std::min(begin + step, batch)));
    }
  } else if (suits_threads(problem)) {
    decompose_in_threads(backend, problem);
  } else if (n > kMaxOrder) {
    fail<NotImplementedError>("the matrix has {} values; expected at most {} on {}", n, kMaxOrder,
                              backend.device());
  } else if (m > n) {
    decompose_tall(backend, problem);
  } else {
    decompose_square(backend, problem);
  }
}

}  // namespace

void eigh(GpuBackend& backend, const EighPlan& plan) {
  decompose(backend, {true, plan.values, {plan.vectors, {}}, plan.a});
}

void svd(GpuBackend& backend, const SvdPlan& plan) {
  decompose(backend, {false, plan.values, {plan.left, plan.right}, plan.a});
}

}  // namespace rushlight::gpu
