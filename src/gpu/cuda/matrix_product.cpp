#include "gpu/kernels/matrix_product.h"

#include <algorithm>

#include "core/blas_product.h"
#include "core/widened_product.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/cublas.h"
#include "gpu/cuda/data_type.h"
#include "gpu/kernels/row_products.h"
#include "gpu/kernels/tiling.h"

namespace rushlight::gpu::cuda {
namespace {

struct GemmRoutines {
  VendorLibrary library = open_cublas();
  RUSHLIGHT_IMPORT(cublasSgemmStridedBatched);
  RUSHLIGHT_IMPORT(cublasDgemmStridedBatched);
  RUSHLIGHT_IMPORT(cublasCgemmStridedBatched);
  RUSHLIGHT_IMPORT(cublasZgemmStridedBatched);

  /// The header adds an overload of this name, so its type has to be spelled out.
  using MixedGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                   int, const void*, const void*, cudaDataType, int, long long,
                                   const void*, cudaDataType, int, long long, const void*, void*,
                                   cudaDataType, int, long long, int, cublasComputeType_t,
                                   cublasGemmAlgo_t);
  MixedGemm* mixed_gemm = library.find<MixedGemm>("cublasGemmStridedBatchedEx");
};

/// In a handle's default mode these routines keep full precision: there is no TF32.
template <class T, class Routine>
cublasStatus_t call_gemm(Routine routine, cublasHandle_t handle, const BlasProduct& p) {
  T alpha;
  T beta;
  p.alpha.store(&alpha, p.dtype);
  p.beta.store(&beta, p.dtype);
  const auto data = [](const BlasMatrices& matrices) {
    return reinterpret_cast<T*>(matrices.data);
  };
  return routine(handle, operation_of(p.a), operation_of(p.b), p.m, p.n, p.k, &alpha, data(p.a),
                 p.a.leading, p.a.batch_stride, data(p.b), p.b.leading, p.b.batch_stride, &beta,
                 data(p.c), p.c.leading, p.c.batch_stride, p.batch);
}

/// Sums are formed in float32. The factors of a real dtype are the first parts of these.
cublasStatus_t call_mixed_gemm(cublasHandle_t handle, const BlasProduct& p,
                               cublasComputeType_t compute) {
  const cudaDataType type = data_type_of(p.dtype);
  const auto alpha = factor_as<std::complex<float>>(p.alpha);
  const auto beta = factor_as<std::complex<float>>(p.beta);
  return imported<GemmRoutines>().mixed_gemm(
      handle, operation_of(p.a), operation_of(p.b), p.m, p.n, p.k, &alpha, p.a.data, type,
      p.a.leading, p.a.batch_stride, p.b.data, type, p.b.leading, p.b.batch_stride, &beta, p.c.data,
      type, p.c.leading, p.c.batch_stride, p.batch, compute, CUBLAS_GEMM_DEFAULT);
}

cublasStatus_t gemm(cublasHandle_t handle, const BlasProduct& product, bool takes_tf32) {
  if (takes_tf32) {
    return call_mixed_gemm(handle, product, CUBLAS_COMPUTE_32F_FAST_TF32);
  }
  const auto& cublas = imported<GemmRoutines>();
  switch (product.dtype) {
    case kHalf:
    case kBFloat16: return call_mixed_gemm(handle, product, CUBLAS_COMPUTE_32F);
    case kFloat: return call_gemm<float>(cublas.cublasSgemmStridedBatched, handle, product);
    case kDouble: return call_gemm<double>(cublas.cublasDgemmStridedBatched, handle, product);
    case kComplexFloat:
      return call_gemm<cuComplex>(cublas.cublasCgemmStridedBatched, handle, product);
    default: return call_gemm<cuDoubleComplex>(cublas.cublasZgemmStridedBatched, handle, product);
  }
}

/// Whether tiles of the matrices' own size beat cuBLAS's, which come in multiples of 32 but are on
/// tensor cores in double precision.
bool suits_fitted_tiles(const MatrixProduct& product) {
  const Tensor& out = product.out;
  const std::int64_t rows = out.size(kRowDim);
  const std::int64_t columns = out.size(kColumnDim);
  if (!is_large_batch(out) || std::max({rows, columns, product.a.size(kColumnDim)}) > 128)
    return false;
  const double waste = 1024.0 * divide_up(rows, 32) * divide_up(columns, 32) / (rows * columns);
  switch (out.dtype()) {
    case kFloat: return rows * columns <= 120 * 120;
    case kComplexFloat: return waste >= 1.25;
    case kDouble: return waste >= 1.9;
    default: return waste >= 1.4;
  }
}

/// cuBLAS spends a large tile on each small matrix. It is the faster on short dot products, and
/// from smaller sizes on where it has tensor cores. It has no integers that wrap.
bool suits_shared_kernel(const MatrixProduct& product) {
  if (kind_of(product.out.dtype()) == NumberKind::Integer || suits_row_products(product))
    return true;
  if (product.out.element_size() == 2) return false;
  if (suits_fitted_tiles(product)) return true;
  const std::int64_t small = to_real(product.out.dtype()) == kDouble ? 16 : 32;
  const std::int64_t rows = product.out.size(kRowDim);
  const std::int64_t columns = product.out.size(kColumnDim);
  if (product.a.size(kColumnDim) <= small && std::min(rows, columns) <= small / 2) return true;
  return std::max(rows, columns) <= small && rows * columns > 1;
}

}  // namespace

void CudaBackend::matrix_product(const MatrixProduct& product) {
  if (suits_shared_kernel(product)) {
    gpu::matrix_product(*this, product);
    return;
  }
  const bool takes_tf32 = product.allow_tf32 && to_real(product.out.dtype()) == kFloat;
  if (!takes_tf32 && hopper_.suits(product) && multiply_by_residues(*this, hopper_, product))
    return;
  const auto handle = lease_blas();
  multiply_with_blas(product, [&](const BlasProduct& described) {
    call_library(
        [&] { check("cuBLAS's matrix product", gemm(handle.get(), described, takes_tf32)); });
  });
}

}  // namespace rushlight::gpu::cuda
