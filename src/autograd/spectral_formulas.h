#pragma once

// The gradient of a result that nothing depends on is undefined here. Where two values are equal
// the vectors have no derivative, and a gradient through them is not finite.

#include "rushlight/tensor.h"

namespace rushlight::autograd {

Tensor eigh_backward(const Tensor& of_values, const Tensor& of_vectors, const Tensor& values,
                     const Tensor& vectors);

/// Vectors beyond those of the singular values are arbitrary, and pass on no gradient.
Tensor svd_backward(const Tensor& of_U, const Tensor& of_S, const Tensor& of_Vh, const Tensor& U,
                    const Tensor& S, const Tensor& Vh);

}  // namespace rushlight::autograd
