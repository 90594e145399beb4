#include "autograd/rearranging_formulas.h"

#include <algorithm>

#include "core/small_vector.h"
#include "rushlight/generated/functions.h"

namespace rushlight::autograd {

Tensor roll_backward(const Tensor& gradient, IntArrayRef shifts, IntArrayRef dims) {
  if (gradient.numel() == 0) return gradient;
  DimVector back = shifts;
  // The number of elements is a whole number of turns, and the remainder can be negated.
  for (std::int64_t& shift : back) shift = -(shift % gradient.numel());
  return gradient.roll(back, dims);
}

Tensor repeat_backward(const Tensor& gradient, IntArrayRef repeats, IntArrayRef shape) {
  if (gradient.numel() == 0) return zeros(shape, gradient.options());
  // Dimensions of size 1 are left out, or there could be too many.
  DimVector apart;
  DimVector copies;
  for (std::size_t dim = 0; dim < repeats.size(); ++dim) {
    if (repeats[dim] > 1) {
      copies.push_back(std::ssize(apart));
      apart.push_back(repeats[dim]);
    }
    if (const std::int64_t size = gradient.sizes()[dim] / repeats[dim]; size > 1) {
      apart.push_back(size);
    }
  }
  return (copies.empty() ? gradient : gradient.reshape(apart).sum(copies)).reshape(shape);
}

Tensor constant_pad_nd_backward(const Tensor& gradient, IntArrayRef pad) {
  DimVector undoing = pad;
  for (std::int64_t& width : undoing) width = -width;
  return constant_pad_nd(gradient, undoing);
}

}  // namespace rushlight::autograd
