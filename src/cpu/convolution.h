#pragma once

#include "core/plans/convolution.h"

namespace rushlight::cpu {

void convolve(const ConvolutionPlan& plan);

}  // namespace rushlight::cpu
