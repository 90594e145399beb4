#include "autograd/views_formulas.h"

#include <algorithm>

#include "core/dtypes.h"
#include "core/shapes.h"
#include "rushlight/generated/functions.h"

namespace rushlight::autograd {

Tensor unfold_backward(const Tensor& gradient, IntArrayRef shape, std::int64_t dim,
                       std::int64_t step) {
  if (shape.empty()) return gradient.sum();
  dim = wrap_dim(dim, std::ssize(shape));
  const std::int64_t size = gradient.size(-1);
  const std::int64_t count = gradient.size(dim);
  // Overlapping windows are summed in the compute dtype, and the engine rounds the result.
  const ScalarType dtype = size > step ? compute_dtype(gradient.dtype()) : gradient.dtype();
  Tensor result = zeros(shape, gradient.options().dtype(dtype));
  const Tensor windows = result.unfold(dim, size, step);
  // One window does not overlap itself, and neither do strips of `step` elements of all windows.
  const bool by_windows = count < size / step;
  const std::int64_t along = by_windows ? dim : -1;
  const std::int64_t width = by_windows ? 1 : std::min(step, size);
  for (std::int64_t start = 0; start < gradient.size(along); start += width) {
    windows.slice(along, start, start + width).add_(gradient.slice(along, start, start + width));
  }
  return result;
}

}  // namespace rushlight::autograd
