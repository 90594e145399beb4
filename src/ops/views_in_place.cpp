// Operators that change a tensor's own sizes and strides.

#include "core/turn_into_view.h"
#include "generated/views_parts.h"

namespace rushlight::ops {

void as_strided_inplace_composite(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                                  std::optional<std::int64_t> storage_offset) {
  turn_into_view(self, [&] { return self.as_strided(size, stride, storage_offset); });
}

void squeeze_inplace_composite(const Tensor& self, OptionalIntArrayRef dim) {
  turn_into_view(self, [&] { return self.squeeze(dim); });
}

void unsqueeze_inplace_composite(const Tensor& self, std::int64_t dim) {
  turn_into_view(self, [&] { return self.unsqueeze(dim); });
}

void t_inplace_composite(const Tensor& self) {
  turn_into_view(self, [&] { return self.t(); });
}

void transpose_inplace_composite(const Tensor& self, std::int64_t dim0, std::int64_t dim1) {
  turn_into_view(self, [&] { return self.transpose(dim0, dim1); });
}

void swapaxes_inplace_composite(const Tensor& self, std::int64_t axis0, std::int64_t axis1) {
  turn_into_view(self, [&] { return self.swapaxes(axis0, axis1); });
}

}  // namespace rushlight::ops
