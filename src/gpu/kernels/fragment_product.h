#pragma once

// Products of float16 matrices, and of residues, on cooperative matrices.

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"
#include "gpu/kernels/residue_product.h"

namespace rushlight::gpu {

/// Whether the device has them, and the product is large enough to repay copying its operands.
bool suits_fragments(const MatrixProduct& product, const Limits& limits);

void multiply_in_fragments(GpuBackend& backend, const MatrixProduct& product);

/// See `ResidueEngine::multiply_unless`.
void multiply_planes_in_fragments(GpuBackend& backend, const Tensor& refused,
                                  const PlaneProducts& planes);

}  // namespace rushlight::gpu
