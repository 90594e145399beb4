#pragma once

#include "autograd/reductions_formulas.h"

namespace rushlight::autograd {

/// Elements that tie for the extreme share its gradient.
inline Tensor extreme_backward(const Tensor& gradient, const Tensor& x, const Tensor& extreme,
                               OptionalIntArrayRef dims) {
  return share_among(gradient, x == with_kept_dims(extreme, x.sizes(), dims), dims);
}

/// Zeros, but for each gradient at its index along the reduced dimension.
inline Tensor place_at_indices(const Tensor& gradient, const Tensor& indices, IntArrayRef shape,
                               std::int64_t dim) {
  if (shape.empty()) return gradient;
  const std::int64_t axis = dim < 0 ? dim + std::ssize(shape) : dim;
  std::vector<std::int64_t> line(shape.size(), 1);
  line[axis] = shape[axis];
  const Tensor chosen =
      arange(shape[axis], indices.options()).view(line) == with_kept_dims(indices, shape, dim);
  return where(chosen, with_kept_dims(gradient, shape, dim), 0);
}

}  // namespace rushlight::autograd
