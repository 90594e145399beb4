#include <algorithm>
#include <complex>
#include <tuple>

#include "core/matrices.h"
#include "cpu/blas.h"
#include "cpu/blas_triangular.h"
#include "cpu/lane_batch.h"
#include "cpu/lapack_parts.h"
#include "cpu/small_triangular.h"
#include "cpu/threads.h"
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

/// A column-major matrix that becomes its factor.
template <class T>
class InPlace {
 public:
  InPlace(T* entries, int n) : entries_(entries), n_(n) {}

  /// Each returns the info of `CholeskyPlan`.
  int factor_at_once() {
    factor_square(0, n_);
    finish_columns(0, n_);
    return info_;
  }

  /// Shares the work out over the pool.
  int factor_in_tiles() {
    const int tile = std::clamp(n_ / 12 / 16 * 16, 64, 256);
    for_blas_pieces(1, [&](std::int64_t) { factor_square(0, std::min(tile, n_)); });
    for (int first = 0; first + tile < n_ && info_ == 0; first += tile) eliminate(first, tile);
    parallel_for(n_, tile, [&](std::int64_t begin, std::int64_t end) {
      finish_columns(static_cast<int>(begin), static_cast<int>(end));
    });
    return info_;
  }

 private:
  T* at(int row, std::int64_t column) const { return entries_ + column * n_ + row; }

  void factor_square(int first, int size) {
    int reported = 0;
    kPotrf<T>("L", &size, at(first, first), &n_, &reported, 1);
    // OpenBLAS takes NaN for a positive pivot.
    for (int i = first; i < first + size && info_ == 0; ++i) {
      if (i + 1 == first + reported || !(std::real(*at(i, i)) > 0)) info_ = i + 1;
    }
  }

  /// Completes the columns of a factored square, takes their products from the rest, and factors
  /// the next square as soon as that is ready.
  void eliminate(int first, int tile) {
    const T one = 1;
    const T minus_one = -1;
    const int count = (n_ - first - 1) / tile;
    const auto start_of = [&](std::int64_t i) { return first + static_cast<int>(i + 1) * tile; };
    const auto size_at = [&](int start) { return std::min(tile, n_ - start); };
    for_blas_pieces(count, [&](std::int64_t i) {
      const int rows = size_at(start_of(i));
      kTrsm<T>("R", "L", "C", "N", &rows, &tile, &one, at(first, first), &n_,
               at(start_of(i), first), &n_, 1, 1, 1, 1);
    });
    for_blas_pieces(count * (count + 1) / 2, [&](std::int64_t piece) {
      std::int64_t i = piece;
      int j = 0;
      for (; i >= count; ++j) i -= count - j - 1;
      const int top = start_of(i);
      const int left = start_of(j);
      const int rows = size_at(top);
      const int columns = size_at(left);
      blas<T>().gemm("N", "C", &rows, &columns, &tile, &minus_one, at(top, first), &n_,
                     at(left, first), &n_, &one, at(top, left), &n_, 1, 1);
      if (piece == 0) factor_square(top, rows);
    });
  }

  void finish_columns(int begin, int end) const {
    for (int j = begin; j < end; ++j) {
      std::fill_n(at(0, j), j, T(0));
      const int first_spoiled = info_ == 0 ? n_ : std::max(j, info_ - 1);
      fill_with_nan(at(first_spoiled, j), n_ - first_spoiled);
    }
  }

  T* entries_;
  int n_;
  int info_ = 0;
};

void factor_members(const CholeskyPlan& plan, std::int64_t begin, std::int64_t end, bool in_tiles) {
  copy_elements(section(plan.factor, kBatchDim, begin, end),
                section(plan.a, kBatchDim, begin, end));
  const auto n = static_cast<int>(plan.a.size(kRowDim));
  visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    for (std::int64_t i = begin; i < end; ++i) {
      InPlace<T> matrix(plan.factor.data_ptr<T>() + i * n * n, n);
      plan.info.data_ptr<int>()[i] = in_tiles ? matrix.factor_in_tiles() : matrix.factor_at_once();
    }
  });
}

bool factor_with_lapack(const CholeskyPlan& plan) {
  // Members are copied a few at a time, so that they stay in the cache.
  constexpr std::int64_t kCopiedBytes = 128 << 10;
  const std::int64_t batch = plan.a.size(kBatchDim);
  const std::int64_t n = plan.a.size(kRowDim);
  const std::int64_t step = kCopiedBytes / plan.a.element_size() / n / n + 1;
  if (n >= 384 && 2 * batch <= thread_count()) {
    factor_members(plan, 0, batch, /*in_tiles=*/true);
  } else {
    for_blas_pieces((batch - 1) / step + 1, [&](std::int64_t piece) {
      factor_members(plan, piece * step, std::min((piece + 1) * step, batch), /*in_tiles=*/false);
    });
  }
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
