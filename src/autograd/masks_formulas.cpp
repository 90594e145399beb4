#include "autograd/masks_formulas.h"

#include "core/shapes.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {

Tensor masked_select_backward(const Tensor& gradient, IntArrayRef shape, const Tensor& mask) {
  return zeros({}, gradient.options()).expand(shape).masked_scatter(mask, gradient);
}

Tensor masked_scatter_backward(const Tensor& gradient, const Tensor& mask, IntArrayRef shape) {
  const Tensor used = gradient.masked_select(mask);
  const Tensor all = zeros({checked_numel(shape)}, gradient.options());
  all.narrow(0, 0, used.numel()).copy_(used);
  return all.view(shape);
}

}  // namespace rushlight::autograd
