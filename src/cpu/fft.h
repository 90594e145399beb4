#pragma once

#include "core/backend.h"

namespace rushlight::cpu {

void fft(Backend& backend, const FftPlan& plan);

}  // namespace rushlight::cpu
