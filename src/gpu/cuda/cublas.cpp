#include <cublas_v2.h>

#include <algorithm>

#include "core/blas_product.h"
#include "core/fail.h"
#include "core/matrices.h"
#include "gpu/cuda/linear_algebra.h"
#include "gpu/cuda/vendor_library.h"
#include "gpu/kernels/matrix_product.h"

namespace rushlight::gpu::cuda {
namespace {

struct Cublas {
  VendorLibrary library{"cublas", {.cuda12 = 12, .cuda13 = 13}};
  RUSHLIGHT_IMPORT(cublasCreate);
  RUSHLIGHT_IMPORT(cublasDestroy);
  RUSHLIGHT_IMPORT(cublasSetStream);
  RUSHLIGHT_IMPORT(cublasGetStatusString);
  RUSHLIGHT_IMPORT(cublasSgemmStridedBatched);
  RUSHLIGHT_IMPORT(cublasDgemmStridedBatched);
  RUSHLIGHT_IMPORT(cublasCgemmStridedBatched);
  RUSHLIGHT_IMPORT(cublasZgemmStridedBatched);
};

void check(const char* call, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED) fail<OutOfMemoryError>("{} ran out of memory", call);
  fail<DeviceError>("{} failed: {}", call, imported<Cublas>().cublasGetStatusString(status));
}

cublasOperation_t operation_of(const BlasMatrices& matrices) {
  if (matrices.op == BlasOp::Plain) return CUBLAS_OP_N;
  return matrices.op == BlasOp::Transpose ? CUBLAS_OP_T : CUBLAS_OP_C;
}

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

cublasStatus_t gemm(cublasHandle_t handle, const BlasProduct& product) {
  const auto& cublas = imported<Cublas>();
  switch (product.dtype) {
    case kFloat: return call_gemm<float>(cublas.cublasSgemmStridedBatched, handle, product);
    case kDouble: return call_gemm<double>(cublas.cublasDgemmStridedBatched, handle, product);
    case kComplexFloat:
      return call_gemm<cuComplex>(cublas.cublasCgemmStridedBatched, handle, product);
    default: return call_gemm<cuDoubleComplex>(cublas.cublasZgemmStridedBatched, handle, product);
  }
}

/// cuBLAS spends a large tile on each small matrix. It is the faster on dot products, and from
/// smaller sizes on in double precision, where it has tensor cores.
bool suits_shared_kernel(const MatrixProduct& product) {
  const std::int64_t small = to_real(product.out.dtype()) == kDouble ? 16 : 32;
  const std::int64_t rows = product.out.size(kRowDim);
  const std::int64_t columns = product.out.size(kColumnDim);
  if (product.a.size(kColumnDim) <= small && std::min(rows, columns) <= small / 2) return true;
  return std::max(rows, columns) <= small && rows * columns > 1;
}

}  // namespace

void LinearAlgebra::Destroy::operator()(cublasContext* handle) const noexcept {
  imported<Cublas>().cublasDestroy(handle);
}

void LinearAlgebra::matrix_product(const MatrixProduct& product) {
  if (suits_shared_kernel(product)) {
    gpu::matrix_product(backend_, product);
    return;
  }
  const auto& cublas = imported<Cublas>();
  const auto context = runtime_.enter();
  const auto handle = blas_handles_.lease([&] {
    cublasHandle_t raw = nullptr;
    check("cublasCreate", cublas.cublasCreate(&raw));
    return BlasHandle(raw);
  });
  check("cublasSetStream",
        cublas.cublasSetStream(handle->get(), runtime_.stream(backend_.stream())));
  multiply_with_blas(product, [&](const BlasProduct& described) {
    check("cuBLAS's matrix product", gemm(handle->get(), described));
  });
}

}  // namespace rushlight::gpu::cuda
