#include "autograd/special_formulas.h"

#include "core/fail.h"

namespace rushlight::autograd {

Tensor i1_slope(const Tensor& x, const Tensor& value) {
  const Tensor origin = x == 0;
  return x.i0() - (value / x.masked_fill(origin, 1)).masked_fill(origin, 0.5);
}

Tensor refuse_gradient_of_shape() {
  fail<NotImplementedError>(
      "igamma and igammac have no derivative in input; expected only other to require grad");
}

}  // namespace rushlight::autograd
