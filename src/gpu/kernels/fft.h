#pragma once

#include "gpu/backend.h"

namespace rushlight::gpu {

/// Whether `fft` would run at about the speed of one copy.
bool is_one_quick_pass(const FftPlan& plan);

void fft(GpuBackend& backend, const FftPlan& plan);

}  // namespace rushlight::gpu
