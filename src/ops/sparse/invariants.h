#pragma once

// The checks of a sparse tensor's indices. They wait for its device.

#include "rushlight/tensor.h"

namespace rushlight::ops {

/// Throws unless every entry lies inside the tensor and belongs to one row or column.
void check_indices_in_range(const Tensor& self);

/// Throws unless the entries are sorted and distinct. They are in range.
void check_indices_rise(const Tensor& self);

}  // namespace rushlight::ops
