#include <algorithm>
#include <complex>
#include <tuple>

#include "core/matrices.h"
#include "cpu/blas.h"
#include "cpu/lane_batch.h"
#include "cpu/lapack_parts.h"
#include "cpu/small_triangular.h"
#include "cpu/triangular.h"

namespace rushlight::cpu {

template <class T>
using Potrf = void(const char* triangle, const int* n, T* a, const int* lda, int* info,
                   std::size_t);

#pragma GCC visibility push(default)
extern "C" {
Potrf<float> spotrf_;
Potrf<double> dpotrf_;
Potrf<std::complex<float>> cpotrf_;
Potrf<std::complex<double>> zpotrf_;
}
#pragma GCC visibility pop

namespace {

template <class T>
constexpr auto kPotrf = std::get<Potrf<T>*>(std::tuple(&spotrf_, &dpotrf_, &cpotrf_, &zpotrf_));

/// Overwrites a column-major matrix as `CholeskyPlan` says, and returns its info.
template <class T>
int factor_in_place(T* a, int n) {
  int info = 0;
  kPotrf<T>("L", &n, a, &n, &info, 1);
  const std::int64_t pitch = n;
  // OpenBLAS takes NaN for a positive pivot.
  int sound = 0;
  while (sound < n && sound + 1 != info && std::real(a[sound * pitch + sound]) > 0) ++sound;
  for (int j = 0; j < n; ++j) {
    std::fill_n(a + j * pitch, j, T(0));
    const int first_spoiled = std::max(j, sound);
    fill_with_nan(a + j * pitch + first_spoiled, n - first_spoiled);
  }
  return sound < n ? sound + 1 : 0;
}

void factor_members(const CholeskyPlan& plan, std::int64_t begin, std::int64_t end) {
  copy_elements(section(plan.factor, kBatchDim, begin, end),
                section(plan.a, kBatchDim, begin, end));
  const auto n = static_cast<int>(plan.a.size(kRowDim));
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    for (std::int64_t i = begin; i < end; ++i)
      plan.info.data_ptr<int>()[i] = factor_in_place(plan.factor.data_ptr<T>() + i * n * n, n);
  });
}

bool factor_with_lapack(const CholeskyPlan& plan) {
  // Members are copied a few at a time, so that they stay in the cache.
  constexpr std::int64_t kCopiedBytes = 128 << 10;
  const std::int64_t batch = plan.a.size(kBatchDim);
  const std::int64_t n = plan.a.size(kRowDim);
  const std::int64_t step = kCopiedBytes / plan.a.element_size() / n / n + 1;
  for_blas_ranges(batch, n / 6.0 * n * n, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin; first < end; first += step)
      factor_members(plan, first, std::min(first + step, end));
  });
  const int* info = plan.info.data_ptr<int>();
  return std::any_of(info, info + batch, [](int position) { return position != 0; });
}

/// With every lane in use, lanes are about 96 / n times as fast as LAPACK for each member.
bool suits_lanes(const Tensor& a, int lanes) {
  const std::int64_t n = a.size(kRowDim);
  const std::int64_t filled_lanes = std::min<std::int64_t>(a.size(kBatchDim), lanes);
  return n <= 12 || n * lanes <= 96 * filled_lanes;
}

}  // namespace

bool factor_cholesky(const CholeskyPlan& plan) {
  const auto& [factor, info, a, checked] = plan;
  const auto kernel = RUSHLIGHT_CHOSEN(small_cholesky_kernel)(a.dtype());
  if (!suits_lanes(a, kernel.lanes)) return factor_with_lapack(plan);
  const std::int64_t n = a.size(kRowDim);
  return run_in_lanes(kernel, {matrices_of(factor), matrices_of(a), info.data_ptr<std::int32_t>()},
                      a.size(kBatchDim), a.dtype(),
                      {.scratch_entries = n * (n + 1), .multiplications = n * n * n / 6});
}

}  // namespace rushlight::cpu
