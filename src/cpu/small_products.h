#pragma once

#include "cpu/small_matrices.h"

namespace rushlight {
struct MatrixProduct;
}

namespace rushlight::cpu {

/// See `MatrixProduct`. The scratch holds a, b and out.
struct SmallProducts {
  Matrices out;
  Matrices a;
  Matrices b;
  Matrices bias;
  /// One element each.
  alignas(double) std::byte alpha[2 * sizeof(double)] = {};
  alignas(double) std::byte beta[2 * sizeof(double)] = {};
  /// Whether it is a @ a.mH and nothing else, so that one triangle gives the other.
  bool is_gram = false;
};

/// Its sizes fit an `int`.
SmallProducts small_products_of(const MatrixProduct& product);

RUSHLIGHT_FOR_EACH_SET(LaneKernel<SmallProducts> small_product_kernel(ScalarType dtype));

}  // namespace rushlight::cpu
