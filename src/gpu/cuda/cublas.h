#pragma once

// What all callers of cuBLAS share. Each imports the routines that it needs.

#include <cublas_v2.h>

#include "gpu/cuda/vendor_library.h"

namespace rushlight::gpu::cuda {

VendorLibrary open_cublas();

void check(const char* call, cublasStatus_t status);

}  // namespace rushlight::gpu::cuda
