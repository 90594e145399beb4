#include <cstdint>

#include "core/fail.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "generated/storage_parts.h"

namespace rushlight::ops {

Tensor whole_storage_primitive(const Tensor& self, ScalarType dtype) {
  const StorageRef& storage = TensorImpl::of(self).storage();
  if (!self.is_meta()) check_device_holds(backend_of(self), dtype);
  const std::int64_t alignment = element_size(self.is_cpu() ? to_real(dtype) : dtype);
  if (reinterpret_cast<std::uintptr_t>(storage->data()) % alignment != 0) {
    fail<ValueError>("the storage is at {}; expected {} elements to be aligned to {} bytes",
                     static_cast<const void*>(storage->data()), dtype, alignment);
  }
  const std::int64_t count = storage->bytes() / element_size(dtype);
  return TensorImpl::make(storage, self.device(), dtype, {count}, {1}, 0);
}

bool is_set_to_composite(const Tensor& self, const Tensor& tensor) {
  return &*TensorImpl::of(self).storage() == &*TensorImpl::of(tensor).storage() &&
         self.storage_offset() == tensor.storage_offset() && self.sizes() == tensor.sizes() &&
         self.strides() == tensor.strides();
}

bool is_same_size_composite(const Tensor& self, const Tensor& other) {
  return self.sizes() == other.sizes();
}

bool is_nonzero_composite(const Tensor& self) { return self.item() != 0; }

Tensor type_as_composite(const Tensor& self, const Tensor& other) { return self.to(other); }

void resize_as_inplace_composite(const Tensor& self, const Tensor& the_template) {
  self.resize_(the_template.sizes());
}

}  // namespace rushlight::ops
