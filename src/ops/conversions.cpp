#include "ops/conversions.h"

#include "core/backend.h"

namespace rushlight::ops {

Tensor laid_out(const Tensor& tensor, IntArrayRef shape, ScalarType dtype) {
  if (tensor.sizes() == shape && tensor.dtype() == dtype) return plain_contiguous(tensor);
  Tensor copy = allocate_tensor(shape, dtype, tensor.device());
  copy_elements(copy, tensor);
  return copy;
}

long double exactly(const Scalar& number) {
  if (number.type() == kUInt64) return number.to<std::uint64_t>();
  if (number.kind() <= NumberKind::Integer) return number.toLong();
  return number.toDouble();
}

ScalarType widest_real(Device device) {
  return device.is_meta() || backend_for(device).holds(kDouble) ? kDouble : kFloat;
}

}  // namespace rushlight::ops
