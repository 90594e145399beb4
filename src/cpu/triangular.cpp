#include "cpu/triangular.h"

#include <algorithm>
#include <complex>
#include <limits>
#include <optional>
#include <tuple>

#include "core/fail.h"
#include "core/matrices.h"
#include "cpu/blas.h"
#include "cpu/lane_batch.h"
#include "cpu/small_triangular.h"

namespace rushlight::cpu {

using Letter = const char*;
template <class T>
using Trsm = void(Letter side, Letter triangle, Letter op, Letter diagonal, const int* rows,
                  const int* columns, const T* alpha, const T* a, const int* lda, T* b,
                  const int* ldb, std::size_t, std::size_t, std::size_t, std::size_t);
template <class T>
using Trsv = void(Letter triangle, Letter op, Letter diagonal, const int* n, const T* a,
                  const int* lda, T* x, const int* stride, std::size_t, std::size_t, std::size_t);

#pragma GCC visibility push(default)
extern "C" {
Trsm<float> strsm_;
Trsm<double> dtrsm_;
Trsm<std::complex<float>> ctrsm_;
Trsm<std::complex<double>> ztrsm_;
Trsv<float> strsv_;
Trsv<double> dtrsv_;
Trsv<std::complex<float>> ctrsv_;
Trsv<std::complex<double>> ztrsv_;
}
#pragma GCC visibility pop

namespace {

template <class T>
constexpr auto kTrsm = std::get<Trsm<T>*>(std::tuple(&strsm_, &dtrsm_, &ctrsm_, &ztrsm_));
template <class T>
constexpr auto kTrsv = std::get<Trsv<T>*>(std::tuple(&strsv_, &dtrsv_, &ctrsv_, &ztrsv_));

/// How a BLAS, whose matrices are column-major, sees a batch.
struct Storage {
  bool transposed;
  int leading;
};

std::optional<Storage> storage_of(const Tensor& matrices) {
  for (const auto& [inner, outer] : {std::pair(kRowDim, kColumnDim), {kColumnDim, kRowDim}}) {
    const std::int64_t length = matrices.size(inner);
    const std::int64_t leading = matrices.size(outer) > 1 ? matrices.stride(outer) : length;
    if ((length == 1 || matrices.stride(inner) == 1) && leading >= length &&
        leading <= std::numeric_limits<int>::max()) {
      return Storage{inner == kColumnDim, static_cast<int>(leading)};
    }
  }
  return std::nullopt;
}

/// Solves for members in place. A transposed x takes the transposed equation, from the right.
template <class T>
void substitute_with_blas(const TriangularSystems& systems, Storage x_storage, Storage a_storage) {
  const auto& [x, a, b, upper, unitriangular] = systems;
  const auto n = static_cast<int>(x.size(kRowDim));
  const auto k = static_cast<int>(x.size(kColumnDim));
  const Letter triangle = upper != a_storage.transposed ? "U" : "L";
  const Letter op = a_storage.transposed == x_storage.transposed ? "N" : a.is_conj() ? "C" : "T";
  const Letter diagonal = unitriangular ? "U" : "N";
  const T one = 1;
  const int adjacent = 1;
  for (std::int64_t member = 0; member < x.size(kBatchDim); ++member) {
    const T* matrix = static_cast<const T*>(a.data_ptr()) + member * a.stride(kBatchDim);
    T* sides = x.data_ptr<T>() + member * x.stride(kBatchDim);
    if (x_storage.transposed) {
      kTrsm<T>("R", triangle, op, diagonal, &k, &n, &one, matrix, &a_storage.leading, sides,
               &x_storage.leading, 1, 1, 1, 1);
    } else if (k > 1) {
      kTrsm<T>("L", triangle, op, diagonal, &n, &k, &one, matrix, &a_storage.leading, sides,
               &x_storage.leading, 1, 1, 1, 1);
    } else {
      kTrsv<T>(triangle, op, diagonal, &n, matrix, &a_storage.leading, sides, &adjacent, 1, 1, 1);
    }
  }
}

void solve_members(TriangularSystems systems, Storage x_storage) {
  if (systems.b.data_ptr() != systems.x.data_ptr()) copy_elements(systems.x, systems.b);
  std::optional<Storage> a_storage = storage_of(systems.a);
  // A BLAS conjugates only what it also transposes.
  if (!a_storage || (systems.a.is_conj() && a_storage->transposed == x_storage.transposed)) {
    systems.a = column_major_copy(systems.a);
    a_storage = Storage{false, static_cast<int>(systems.a.size(kRowDim))};
  }
  visit_matrix_dtype(systems.x.dtype(), [&]<class T>(std::type_identity<T>) {
    substitute_with_blas<T>(systems, x_storage, *a_storage);
  });
}

void solve_with_blas(const TriangularSystems& systems) {
  // Members are copied a few at a time, so that they stay in the cache.
  constexpr std::int64_t kCopiedBytes = 128 << 10;
  const std::int64_t n = systems.x.size(kRowDim);
  const std::int64_t k = systems.x.size(kColumnDim);
  const std::optional<Storage> x_storage = storage_of(systems.x);
  if (!x_storage || k > std::numeric_limits<int>::max())
    fail<NotImplementedError>("there are {} right-hand sides; the BLAS takes fewer than 2^31", k);
  const std::int64_t step = kCopiedBytes / systems.x.element_size() / n / (n + k) + 1;
  for_blas_ranges(systems.x.size(kBatchDim), 0.5 * n * n * k,
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t first = begin; first < end; first += step) {
                      TriangularSystems some = systems;
                      for (Tensor* part : {&some.x, &some.a, &some.b})
                        *part = section(*part, kBatchDim, first, std::min(first + step, end));
                      solve_members(some, *x_storage);
                    }
                  });
}

/// The BLAS catches up once a call is long enough to repay its overhead.
bool suits_lanes(const TriangularSystems& systems, int lanes) {
  const std::int64_t n = systems.x.size(kRowDim);
  const std::int64_t k = systems.x.size(kColumnDim);
  const std::int64_t filled_lanes = std::min<std::int64_t>(systems.x.size(kBatchDim), lanes);
  return n + k <= 12 || (n + k / 4) * lanes <= 44 * filled_lanes;
}

}  // namespace

void solve_triangular(const TriangularSystems& systems) {
  const auto& [x, a, b, upper, unitriangular] = systems;
  const auto kernel = RUSHLIGHT_CHOSEN(small_triangular_kernel)(x.dtype());
  if (!suits_lanes(systems, kernel.lanes)) {
    solve_with_blas(systems);
    return;
  }
  const std::int64_t n = x.size(kRowDim);
  const std::int64_t k = x.size(kColumnDim);
  run_in_lanes(kernel, {matrices_of(x), matrices_of(a), matrices_of(b), upper, unitriangular},
               x.size(kBatchDim), x.dtype(),
               {.scratch_entries = n * (n + k), .multiplications = n * n * k / 2});
}

}  // namespace rushlight::cpu
