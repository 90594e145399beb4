#pragma once

#include "core/plans/convolution.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void convolve(GpuBackend& backend, const ConvolutionPlan& plan);

/// Whether 31 bits can count the tensors' elements and their offsets.
bool fits_words(const ConvolutionPlan& plan);

}  // namespace rushlight::gpu
