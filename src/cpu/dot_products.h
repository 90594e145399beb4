#pragma once

#include "core/plans/linear_algebra.h"

namespace rushlight::cpu {

/// Computes each element as a dot product, in any compute dtype. A long one is a tree of sums that
/// depends on its length alone.
void multiply_by_dots(const MatrixProduct& product);

}  // namespace rushlight::cpu
