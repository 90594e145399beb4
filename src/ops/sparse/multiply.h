#pragma once

// The way to the back ends' sparse products. Autograd sees nothing of this.

#include "core/dtypes.h"
#include "core/plans/sparse.h"

namespace rushlight::ops {

/// The dtype in which the kernels multiply and add numbers of this one.
inline ScalarType sparse_compute_dtype(ScalarType dtype) {
  return kind_of(dtype) <= NumberKind::Integer ? kLong : compute_dtype(dtype);
}

/// `rows @ dense`. The values and `dense` have one of those dtypes, and any strides and flags.
Tensor multiply_rows(CompressedMatrix rows, const Tensor& dense);

}  // namespace rushlight::ops
