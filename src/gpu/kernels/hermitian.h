#pragma once

// Kernels for batches of Hermitian arrays, in which the entry at -k is the conjugate of that at k.
// The arrays have the sizes `lengths`, and every tensor is contiguous. A half is as in `FftKind`.

#include "gpu/backend.h"
#include "rushlight/tensor.h"

namespace rushlight::gpu {

/// Writes what lies beyond the half of each array.
void complete_from_half(GpuBackend& backend, const Tensor& whole, IntArrayRef lengths);

/// Gives `scale` times the Hermitian part of halves, or of their conjugates.
Tensor hermitian_part(GpuBackend& backend, const Tensor& halves, IntArrayRef lengths,
                      bool conjugate, double scale);

}  // namespace rushlight::gpu
