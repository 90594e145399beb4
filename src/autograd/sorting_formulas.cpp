#include "autograd/sorting_formulas.h"

#include "rushlight/operators.h"

namespace rushlight::autograd {

Tensor selection_backward(const Tensor& gradient, IntArrayRef shape, std::int64_t dim,
                          const Tensor& indices) {
  if (indices.dim() < std::ssize(shape)) {
    return selection_backward(gradient.unsqueeze(dim), shape, dim, indices.unsqueeze(dim));
  }
  return zeros(shape, gradient.options()).scatter_(dim, indices, gradient);
}

Tensor median_backward(const Tensor& gradient, const Tensor& x, const Tensor& median) {
  const Tensor ties = x.eq(median) | (x.isnan() & median.isnan());
  return where(ties, gradient / ties.sum(), 0);
}

}  // namespace rushlight::autograd
