#pragma once

#include <library_types.h>

#include "rushlight/dtype.h"

namespace rushlight::gpu::cuda {

/// The vendor libraries' name for a floating or complex dtype.
constexpr cudaDataType data_type_of(ScalarType dtype) {
  switch (dtype) {
    case kHalf: return CUDA_R_16F;
    case kBFloat16: return CUDA_R_16BF;
    case kFloat: return CUDA_R_32F;
    case kDouble: return CUDA_R_64F;
    case kComplexFloat: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
}

}  // namespace rushlight::gpu::cuda
