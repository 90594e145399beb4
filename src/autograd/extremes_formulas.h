#pragma once

#include "autograd/reductions_formulas.h"
#include "autograd/sorting_formulas.h"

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

}  // namespace rushlight::autograd
