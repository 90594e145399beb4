#pragma once

// What dense and sparse products share.

#include "ops/checks.h"

namespace rushlight::ops {

/// Throws unless `second`, which may be a vector, has a row for each column of `first`.
void check_inner_size(Named first, Named second);

/// `alpha` or `beta` for the dtype. As in PyTorch, a fraction is cut off for integers. A real dtype
/// gets a real number.
Scalar factor_for(const Scalar& factor, ScalarType dtype);

}  // namespace rushlight::ops
