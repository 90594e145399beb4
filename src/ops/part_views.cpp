// Views of some of a tensor's elements.

#include <algorithm>

#include "core/fail.h"
#include "generated/views_parts.h"
#include "ops/checks.h"
#include "ops/huge_sizes.h"
#include "ops/view.h"

namespace rushlight::ops {

std::int64_t wrap_indexed_dim(const Tensor& self, std::int64_t dim) {
  if (self.dim() == 0)
    fail<IndexError>("input is 0-d; expected a dimension to index, or use item()");
  return wrap_dim(dim, self.dim());
}

Tensor as_strided_view(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                       std::optional<std::int64_t> storage_offset) {
  const std::int64_t offset = storage_offset.value_or(self.storage_offset());
  const std::int64_t needed = checked_storage_bytes(size, stride, offset, self.dtype());
  const std::int64_t held = TensorImpl::of(self).storage()->bytes();
  if (needed > held) {
    fail<ShapeError>(
        "shape {} with strides {} at offset {} reaches {} bytes; expected at most the storage's {}",
        size, stride, offset, needed, held);
  }
  return make_view(self, size, stride, offset);
}

Tensor select_view(const Tensor& self, std::int64_t dim, std::int64_t index) {
  dim = wrap_indexed_dim(self, dim);
  const std::int64_t size = self.sizes()[dim];
  if (index < -size || index >= size) {
    fail<IndexError>("index {} is out of bounds for dimension {} with size {}", index, dim, size);
  }
  DimVector sizes = self.sizes();
  DimVector strides = self.strides();
  sizes.erase(dim);
  strides.erase(dim);
  return make_view(self, sizes, strides, offset_at(self, dim, index < 0 ? index + size : index));
}

Tensor slice_view(const Tensor& self, std::int64_t dim, std::optional<std::int64_t> start,
                  std::optional<std::int64_t> end, std::int64_t step) {
  dim = wrap_indexed_dim(self, dim);
  if (step <= 0) fail<ValueError>("step is {}; expected one greater than zero", step);
  const std::int64_t size = self.sizes()[dim];
  const std::int64_t first = clamp_bound(start.value_or(0), size);
  const std::int64_t span = clamp_bound(end.value_or(size), size) - first;

  DimVector sizes = self.sizes();
  DimVector strides = self.strides();
  sizes[dim] = span > 0 ? (span - 1) / step + 1 : 0;
  strides[dim] = scale_stride(strides[dim], step);
  return make_view(self, sizes, strides, offset_at(self, dim, first));
}

Tensor narrow_composite(const Tensor& self, std::int64_t dim, std::int64_t start,
                        std::int64_t length) {
  check_min_rank({"input", self}, 1);
  const std::int64_t size = self.size(dim);
  if (start < -size || start > size) {
    fail<IndexError>("start is {}; expected {} to {}", start, -size, size);
  }
  const std::int64_t first = clamp_bound(start, size);
  if (length < 0 || length > size - first) {
    fail<ShapeError>("length is {}; expected 0 to {}, from start {} in size {}", length,
                     size - first, start, size);
  }
  return self.slice(dim, first, first + length);
}

Tensor narrow_tensor_composite(const Tensor& self, std::int64_t dim, const Tensor& start,
                               std::int64_t length) {
  if (start.dim() != 0 || kind_of(start.dtype()) != NumberKind::Integer) {
    fail("start is {} of shape {}; expected an integer or a 0-d tensor of one", start.dtype(),
         start.sizes());
  }
  return narrow_composite(self, dim, start.item<std::int64_t>(), length);
}

Tensor unfold_view(const Tensor& self, std::int64_t dimension, std::int64_t size,
                   std::int64_t step) {
  const std::int64_t dim = wrap_dim(dimension, self.dim());
  const std::int64_t whole = self.dim() == 0 ? 1 : self.sizes()[dim];
  if (size < 0 || size > whole || step <= 0) {
    fail<ShapeError>("size and step are {} and {}; expected a size of 0 to {} and a positive step",
                     size, step, whole);
  }
  DimVector sizes = self.sizes();
  DimVector strides = self.strides();
  sizes.push_back(size);
  strides.push_back(self.dim() == 0 ? 1 : strides[dim]);
  if (self.dim() > 0) {
    sizes[dim] = add_sizes((whole - size) / step, 1);
    strides[dim] = scale_stride(strides[dim], step);
  }
  checked_numel(sizes);
  return make_view(self, sizes, strides);
}

Tensor diagonal_view(const Tensor& self, std::int64_t offset, std::int64_t dim1,
                     std::int64_t dim2) {
  const DimSet pair = wrap_dims({dim1, dim2}, self.dim());
  const std::int64_t rows = self.size(dim1);
  const std::int64_t columns = self.size(dim2);
  offset = std::clamp(offset, -rows, columns);
  const std::int64_t length =
      offset >= 0 ? std::min(rows, columns - offset) : std::min(rows + offset, columns);

  DimVector sizes;
  DimVector strides;
  for (std::int64_t dim = 0; dim < self.dim(); ++dim) {
    if (pair[dim]) continue;
    sizes.push_back(self.sizes()[dim]);
    strides.push_back(self.strides()[dim]);
  }
  std::int64_t stride = 0;
  if (__builtin_add_overflow(self.stride(dim1), self.stride(dim2), &stride)) stride = 0;
  sizes.push_back(length);
  strides.push_back(stride);
  const std::int64_t along = wrap_dim(offset >= 0 ? dim2 : dim1, self.dim());
  return make_view(self, sizes, strides, offset_at(self, along, length > 0 ? std::abs(offset) : 0));
}

Tensor linalg_diagonal_composite(const Tensor& A, std::int64_t offset, std::int64_t dim1,
                                 std::int64_t dim2) {
  return A.diagonal(offset, dim1, dim2);
}

}  // namespace rushlight::ops
