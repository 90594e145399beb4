#include "compile/geometry.h"

#include "core/shapes.h"
#include "core/tensor_impl.h"

namespace rushlight::tracing {

Geometry::Geometry(const Tensor& tensor)
    : device(tensor.device()),
      dtype(tensor.dtype()),
      conj(tensor.is_conj()),
      neg(tensor.is_neg()),
      sizes(tensor.sizes()),
      strides(tensor.strides()) {}

bool Geometry::describes(const Tensor& tensor) const {
  const TensorImpl& impl = TensorImpl::of(tensor);
  if (impl.dtype != dtype || impl.device != device || impl.conj != conj || impl.neg != neg ||
      impl.layout != kStrided || impl.rank != sizes.size()) {
    return false;
  }
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (impl.sizes[dim] != sizes[dim] || impl.strides[dim] != strides[dim]) return false;
  }
  return true;
}

std::int64_t Geometry::bytes() const { return checked_storage_bytes(sizes, strides, 0, dtype); }

Tensor Geometry::on(StorageRef storage, std::int64_t offset) const {
  Tensor tensor = TensorImpl::make(std::move(storage), device, dtype, sizes, strides,
                                   offset / element_size(dtype));
  TensorImpl::of(tensor).conj = conj;
  TensorImpl::of(tensor).neg = neg;
  return tensor;
}

}  // namespace rushlight::tracing
