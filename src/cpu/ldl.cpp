#include <numeric>
#include <tuple>
#include <vector>

#include "core/fail.h"
#include "core/matrices.h"
#include "core/plans/on_host.h"
#include "cpu/blas.h"
#include "cpu/lapack_parts.h"

namespace rushlight::host {

template <class T>
using Sytrf = void(const char* triangle, const int* n, T* a, const int* lda, int* pivots, T* work,
                   const int* work_size, int* info, std::size_t);
template <class T>
using Sytrs = void(const char* triangle, const int* n, const int* right_sides, const T* a,
                   const int* lda, const int* pivots, T* b, const int* ldb, int* info, std::size_t);

#pragma GCC visibility push(default)
extern "C" {
Sytrf<float> ssytrf_;
Sytrf<double> dsytrf_;
Sytrf<std::complex<float>> csytrf_, chetrf_;
Sytrf<std::complex<double>> zsytrf_, zhetrf_;
Sytrs<float> ssytrs_;
Sytrs<double> dsytrs_;
Sytrs<std::complex<float>> csytrs_, chetrs_;
Sytrs<std::complex<double>> zsytrs_, zhetrs_;
}
#pragma GCC visibility pop

namespace {

template <class T>
Sytrf<T>* sytrf(bool hermitian) {
  return std::get<Sytrf<T>*>(std::tuple(&ssytrf_, &dsytrf_, hermitian ? &chetrf_ : &csytrf_,
                                        hermitian ? &zhetrf_ : &zsytrf_));
}

template <class T>
Sytrs<T>* sytrs(bool hermitian) {
  return std::get<Sytrs<T>*>(std::tuple(&ssytrs_, &dsytrs_, hermitian ? &chetrs_ : &csytrs_,
                                        hermitian ? &zhetrs_ : &zsytrs_));
}

/// Returns LAPACK's info.
template <class T>
int factor_member(T* a, int n, int* pivots, bool hermitian, std::vector<T>& work) {
  const std::int64_t pitch = n;
  for (int j = 0; j < n; ++j) std::fill_n(a + j * pitch, j, T(0));
  if (!cpu::all_finite(a, n * pitch)) {
    for (int j = 0; j < n; ++j) cpu::fill_with_nan(a + j * pitch + j, n - j);
    std::iota(pivots, pivots + n, 1);
    return 0;
  }
  const auto work_size = static_cast<int>(work.size());
  int info = 0;
  sytrf<T>(hermitian)("L", &n, a, &n, pivots, work.data(), &work_size, &info, 1);
  return info;
}

/// LAPACK trusts its pivots as indices. A block of 2 by 2 has the same negative one twice.
void check_pivots(const int* pivots, int n, std::int64_t member) {
  for (int i = 0; i < n; ++i) {
    const int pivot = pivots[i];
    const bool paired = pivot < 0 && i + 1 < n && pivots[i + 1] == pivot;
    if (pivot > n || pivot < -n || (pivot <= 0 && !paired)) {
      fail(
          "pivot {} of batch element {} is {}; expected those of ldl_factor, which are from 1 to "
          "{}, or negative in equal pairs",
          i, member, pivot, n);
    }
    if (paired) ++i;
  }
}

}  // namespace

void factor_ldl(const LdlFactors& ldl, const Tensor& info) {
  // A panel this wide is what LAPACK asks for, and it makes do with any.
  constexpr int kPanelWidth = 64;
  const auto n = static_cast<int>(ldl.factors.size(kRowDim));
  cpu::for_blas_ranges(info.numel(), n / 6.0 * n * n, [&](std::int64_t begin, std::int64_t end) {
    visit_matrix_dtype(ldl.factors.dtype(), [&]<class T>(std::type_identity<T>) {
      std::vector<T> work(std::int64_t{n} * kPanelWidth);
      for (std::int64_t i = begin; i < end; ++i) {
        info.data_ptr<int>()[i] =
            factor_member(ldl.factors.data_ptr<T>() + i * n * n, n,
                          ldl.pivots.data_ptr<int>() + i * n, ldl.hermitian, work);
      }
    });
  });
}

void solve_ldl(const LdlFactors& ldl, const Tensor& b) {
  const std::int64_t batch = b.size(kBatchDim);
  const auto n = static_cast<int>(b.size(kRowDim));
  const auto k = static_cast<int>(b.size(kColumnDim));
  if (k != b.size(kColumnDim))
    fail<NotImplementedError>("B has {} columns; LAPACK takes fewer than 2^31", b.size(kColumnDim));
  const int* pivots = ldl.pivots.data_ptr<int>();
  for (std::int64_t i = 0; i < batch; ++i) check_pivots(pivots + i * n, n, i);
  cpu::for_blas_ranges(batch, 1.0 * n * n * k, [&](std::int64_t begin, std::int64_t end) {
    visit_matrix_dtype(b.dtype(), [&]<class T>(std::type_identity<T>) {
      for (std::int64_t i = begin; i < end; ++i) {
        int bad_argument = 0;
        sytrs<T>(ldl.hermitian)("L", &n, &k, ldl.factors.data_ptr<T>() + i * n * n, &n,
                                pivots + i * n, b.data_ptr<T>() + i * n * k, &n, &bad_argument, 1);
      }
    });
  });
}

}  // namespace rushlight::host
