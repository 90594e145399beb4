#pragma once

#include "cpu/small_matrices.h"

namespace rushlight::cpu {

/// See `MatrixProduct`. The scratch holds a, b and out.
struct SmallProducts {
  Matrices out;
  Matrices a;
  Matrices b;
  Matrices bias;
  /// One element each.
  const void* alpha = nullptr;
  const void* beta = nullptr;
};

RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallProducts> small_product_kernel(ScalarType dtype));

}  // namespace rushlight::cpu
