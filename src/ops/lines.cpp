#include "ops/lines.h"

#include "core/fail.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "ops/conversions.h"

namespace rushlight::ops {

Lines lines_along(const Tensor& tensor, std::int64_t dim) {
  const std::int64_t along = wrap_dim(dim, tensor.dim());
  Lines lines;
  for (std::int64_t i = 0; i < tensor.dim(); ++i) {
    (i < along ? lines.outer : i == along ? lines.length : lines.inner) *= tensor.sizes()[i];
  }
  return lines;
}

Tensor plain_input(const Tensor& input, ScalarType dtype) {
  const ScalarType own = input.dtype();
  const bool widens = kind_of(own) == kind_of(dtype) && element_size(own) < element_size(dtype);
  const bool is_exact = own == dtype || widens || (own == kBool && !is_complex(dtype));
  return laid_out(input, is_exact ? own : dtype);
}

void check_twins(Named argument, Named reference) {
  check_same_dtype_and_device(argument, reference);
  if (argument.tensor.sizes() != reference.tensor.sizes()) {
    fail<ShapeError>("{} has shape {}; expected that of {}, {}", argument.name,
                     argument.tensor.sizes(), reference.name, reference.tensor.sizes());
  }
}

}  // namespace rushlight::ops
