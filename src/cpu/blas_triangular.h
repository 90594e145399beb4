#pragma once

// The BLAS's routines that solve with a triangle. See cpu/blas.h for how they may be called.

#include <complex>
#include <cstddef>
#include <tuple>

namespace rushlight::cpu {

template <class T>
using Trsm = void(const char* side, const char* triangle, const char* op, const char* diagonal,
                  const int* rows, const int* columns, const T* alpha, const T* a, const int* lda,
                  T* b, const int* ldb, std::size_t, std::size_t, std::size_t, std::size_t);
template <class T>
using Trsv = void(const char* triangle, const char* op, const char* diagonal, const int* n,
                  const T* a, const int* lda, T* x, const int* stride, std::size_t, std::size_t,
                  std::size_t);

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

template <class T>
inline constexpr auto kTrsm = std::get<Trsm<T>*>(std::tuple(&strsm_, &dtrsm_, &ctrsm_, &ztrsm_));
template <class T>
inline constexpr auto kTrsv = std::get<Trsv<T>*>(std::tuple(&strsv_, &dtrsv_, &ctrsv_, &ztrsv_));

}  // namespace rushlight::cpu
