#include "gpu/kernels/triangular.h"

#include "core/blas_substitution.h"
#include "core/matrices.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/cublas.h"

namespace rushlight::gpu::cuda {
namespace {

struct TriangularRoutines {
  VendorLibrary library = open_cublas();
  RUSHLIGHT_IMPORT(cublasStrsm);
  RUSHLIGHT_IMPORT(cublasDtrsm);
  RUSHLIGHT_IMPORT(cublasCtrsm);
  RUSHLIGHT_IMPORT(cublasZtrsm);
  RUSHLIGHT_IMPORT(cublasStrsv);
  RUSHLIGHT_IMPORT(cublasDtrsv);
  RUSHLIGHT_IMPORT(cublasCtrsv);
  RUSHLIGHT_IMPORT(cublasZtrsv);
};

template <class T, class Trsm, class Trsv>
cublasStatus_t call(Trsm trsm, Trsv trsv, cublasHandle_t handle, const BlasSubstitution& s, T one) {
  const cublasFillMode_t triangle = s.upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
  const cublasDiagType_t diagonal = s.unitriangular ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  const auto* a = reinterpret_cast<const T*>(s.a.data);
  auto* x = reinterpret_cast<T*>(s.x.data);
  if (s.has_one_vector())
    return trsv(handle, triangle, operation_of(s.a), diagonal, s.rows, a, s.a.leading, x, 1);
  return trsm(handle, s.from_right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT, triangle,
              operation_of(s.a), diagonal, s.rows, s.columns, &one, a, s.a.leading, x, s.x.leading);
}

cublasStatus_t substitute(cublasHandle_t handle, ScalarType dtype, const BlasSubstitution& s) {
  const auto& cublas = imported<TriangularRoutines>();
  switch (dtype) {
    case kFloat: return call(cublas.cublasStrsm, cublas.cublasStrsv, handle, s, 1.0F);
    case kDouble: return call(cublas.cublasDtrsm, cublas.cublasDtrsv, handle, s, 1.0);
    case kComplexFloat:
      return call(cublas.cublasCtrsm, cublas.cublasCtrsv, handle, s, cuComplex{1, 0});
    default: return call(cublas.cublasZtrsm, cublas.cublasZtrsv, handle, s, cuDoubleComplex{1, 0});
  }
}

/// cuBLAS needs fewer launches for one large system. The shared kernels take a whole batch at once,
/// and are also the faster on many right-hand sides in float32.
bool suits_cublas(const Tensor& x) {
  if (x.dtype() == kFloat && x.size(kColumnDim) >= 256) return false;
  return x.size(kBatchDim) == 1 && x.size(kRowDim) > 128;
}

}  // namespace

void CudaBackend::solve_triangular(const TriangularSystems& systems) {
  if (!suits_cublas(systems.x)) {
    gpu::solve_triangular(*this, systems);
    return;
  }
  substitute_with_blas(systems, [&](const BlasSubstitution& described) {
    const auto handle = lease_blas();
    call_library([&] {
      check("cuBLAS's triangular solver", substitute(handle.get(), systems.x.dtype(), described));
    });
  });
}

}  // namespace rushlight::gpu::cuda
