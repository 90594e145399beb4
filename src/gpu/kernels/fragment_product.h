#pragma once

// Products of float16 matrices on cooperative matrices.

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

/// Whether the device has them, and the product is large enough to repay copying its operands.
bool suits_fragments(const MatrixProduct& product, const Limits& limits);

void multiply_in_fragments(GpuBackend& backend, const MatrixProduct& product);

}  // namespace rushlight::gpu
