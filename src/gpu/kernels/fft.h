#pragma once

#include "gpu/backend.h"

namespace rushlight::gpu {

void fft(GpuBackend& backend, const FftPlan& plan);

}  // namespace rushlight::gpu
