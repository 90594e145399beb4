#pragma once

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void matrix_product(GpuBackend& backend, const MatrixProduct& product);

}  // namespace rushlight::gpu
