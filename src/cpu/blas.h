#pragma once

// The BLAS and LAPACK routines in use, through their Fortran symbols, which every vendor has.

#include <complex>
#include <cstddef>
#include <cstdint>

#include "core/function_ref.h"

namespace rushlight::cpu {

/// The routines for one element type. Each `char` argument has its length added at the end.
template <class T>
struct Blas {
  using Int = const int*;
  using Gemm = void(const char* a_op, const char* b_op, Int m, Int n, Int k, const T* alpha,
                    const T* a, Int lda, const T* b, Int ldb, const T* beta, T* c, Int ldc,
                    std::size_t, std::size_t);
  using Gemv = void(const char* op, Int rows, Int columns, const T* alpha, const T* a, Int lda,
                    const T* x, Int x_stride, const T* beta, T* y, Int y_stride, std::size_t);
  using Getrf = void(Int rows, Int columns, T* a, Int lda, int* pivots, int* info);
  using Getrs = void(const char* op, Int n, Int right_sides, const T* lu, Int lda, Int pivots, T* b,
                     Int ldb, int* info, std::size_t);

  Gemm* gemm;
  Gemv* gemv;
  Getrf* getrf;
  Getrs* getrs;
};

template <class T>
const Blas<T>& blas();

/// Calls `body` on ranges of a batch whose members take that many multiplications each. Either the
/// ranges are spread over the pool, or the BLAS uses its own threads: never both. Every call to the
/// BLAS must be made from such a body, or from one of `for_blas_pieces`; the two do not nest.
void for_blas_ranges(std::int64_t batch, double multiplications,
                     FunctionRef<void(std::int64_t begin, std::int64_t end)> body);

/// Spreads pieces of work over the pool, in rising order, with the BLAS on one thread. This serves
/// a factorisation better than the BLAS's own threads, which wait for each other in every call.
void for_blas_pieces(std::int64_t count, FunctionRef<void(std::int64_t piece)> body);

}  // namespace rushlight::cpu
