#pragma once

// Products of many small matrices that follow each other in memory without gaps.

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

bool suits_packed_product(const MatrixProduct& product, const Limits& limits);
void multiply_packed(GpuBackend& backend, const MatrixProduct& product);

}  // namespace rushlight::gpu
