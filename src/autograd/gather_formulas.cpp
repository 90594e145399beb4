#include "autograd/gather_formulas.h"

#include "autograd/formulas.h"
#include "core/fail.h"
#include "core/shapes.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

Tensor gather_backward(const Tensor& gradient, const Tensor& so_far, IntArrayRef shape,
                       std::int64_t dim, const Tensor& index, bool sparse_grad) {
  if (sparse_grad) {
    fail<NotImplementedError>(
        "gather has sparse_grad set; expected False, since its gradient is always dense");
  }
  return or_zeros(so_far, shape, gradient).scatter_add_(dim, index, gradient);
}

Tensor take_along_dim_backward(const Tensor& gradient, IntArrayRef shape, const Tensor& indices,
                               std::optional<std::int64_t> dim) {
  if (!dim || shape.empty()) return zeros(shape, gradient.options()).put_(indices, gradient, true);
  const std::int64_t along = wrap_dim(*dim, gradient.dim());
  DimVector broadcast = gradient.sizes();
  broadcast[along] = shape[along];
  const Tensor from_start = where(indices < 0, indices + shape[along], indices);
  return gather_backward(gradient, {}, broadcast, along, from_start.expand(gradient.sizes()),
                         false);
}

}  // namespace rushlight::autograd
