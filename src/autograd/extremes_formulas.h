#pragma once

#include "autograd/reductions_formulas.h"

namespace rushlight::autograd {

/// Elements that tie for the extreme share its gradient.
inline Tensor extreme_backward(const Tensor& gradient, const Tensor& x, const Tensor& extreme,
                               OptionalIntArrayRef dims) {
  return share_among(gradient, x == with_kept_dims(extreme, x.sizes(), dims), dims);
}

/// The same for `max()` and `min()`, where PyTorch lets NaN tie too.
inline Tensor overall_extreme_backward(const Tensor& gradient, const Tensor& x,
                                       const Tensor& extreme) {
  const Tensor chosen = (x == extreme) | x.isnan();
  return where(chosen, gradient / chosen.sum(), 0);
}

/// Zeros, but for each gradient at its index along the reduced dimension.
inline Tensor place_at_indices(const Tensor& gradient, const Tensor& indices, IntArrayRef shape,
                               std::int64_t dim) {
  return zeros(shape, gradient.options())
      .scatter_(dim, with_kept_dims(indices, shape, dim), with_kept_dims(gradient, shape, dim));
}

}  // namespace rushlight::autograd
