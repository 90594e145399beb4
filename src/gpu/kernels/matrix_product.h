#pragma once

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

/// The output may also be a section of a contiguous tensor.
void matrix_product(GpuBackend& backend, const MatrixProduct& product);

}  // namespace rushlight::gpu
