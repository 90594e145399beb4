#pragma once

// What the operators that work along one dimension share.

#include <cstdint>

#include "core/plans/lines.h"
#include "ops/checks.h"

namespace rushlight::ops {

/// The lines of a contiguous tensor that is not empty. A 0-d tensor is one line of one element.
Lines lines_along(const Tensor& tensor, std::int64_t dim);

/// The input, contiguous and without lazy flags, for a kernel that is to treat it as if it had been
/// converted to `dtype`. It keeps its own dtype where that conversion changes no value.
Tensor plain_input(const Tensor& input, ScalarType dtype);

/// Throws unless the two inputs of a kernel have one shape, dtype and device.
void check_twins(Named argument, Named reference);

}  // namespace rushlight::ops
