#pragma once

// A matrix times a vector, and so dot products.

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

/// Whether it is a matrix times a vector, or the reverse, that can be read at the speed of memory.
bool suits_row_products(const MatrixProduct& product);
void multiply_rows(GpuBackend& backend, const MatrixProduct& product);

}  // namespace rushlight::gpu
