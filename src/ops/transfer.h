#pragma once

#include "rushlight/tensor.h"

namespace rushlight::ops {

/// `copy_elements` between any two devices.
void transfer(const Tensor& destination, const Tensor& source);

}  // namespace rushlight::ops
