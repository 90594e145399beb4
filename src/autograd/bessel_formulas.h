#pragma once

// What the derivatives in ops/bessel.toml use. A slope is computed from the input alone, in at
// least float32.

#include "rushlight/operators.h"

namespace rushlight::autograd {

Tensor j1_slope(const Tensor& input);
Tensor y1_slope(const Tensor& input);
Tensor spherical_j0_slope(const Tensor& input);

Tensor i1_slope(const Tensor& input);
Tensor i0e_slope(const Tensor& input);
Tensor i1e_slope(const Tensor& input);

Tensor k1_slope(const Tensor& input);
Tensor scaled_k0_slope(const Tensor& input);
Tensor scaled_k1_slope(const Tensor& input);

}  // namespace rushlight::autograd
