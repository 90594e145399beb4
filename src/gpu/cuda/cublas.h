#pragma once

// What all callers of cuBLAS share. Each imports the routines that it needs.

#include <cublas_v2.h>

#include "core/blas_product.h"
#include "gpu/cuda/vendor_library.h"

namespace rushlight::gpu::cuda {

VendorLibrary open_cublas();

void check(const char* call, cublasStatus_t status);

inline cublasOperation_t operation_of(const BlasMatrices& matrices) {
  if (matrices.op == BlasOp::Plain) return CUBLAS_OP_N;
  return matrices.op == BlasOp::Transpose ? CUBLAS_OP_T : CUBLAS_OP_C;
}

}  // namespace rushlight::gpu::cuda
