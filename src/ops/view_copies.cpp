#include "core/fail.h"
#include "core/overlap.h"
#include "generated/view_copies_parts.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

Tensor copy_of(const Tensor& view) { return view.clone(MemoryFormat::Contiguous); }

std::vector<Tensor> copies_of(std::vector<Tensor> views) {
  for (Tensor& view : views) view = copy_of(view);
  return views;
}

std::vector<Tensor> copy_each(TensorList out, TensorList views) {
  if (out.size() != views.size()) {
    fail("out has {} tensors; expected {}, one for each part", out.size(), views.size());
  }
  for (const Tensor& target : out) {
    if (shares_storage(target, views[0]))
      fail("out shares the storage of input; expected separate memory");
  }
  for (std::size_t i = 0; i < out.size(); ++i) alias_copy_out(out[i], views[i]);
  return out.vec();
}

}  // namespace

Tensor alias_copy_composite(const Tensor& self) { return copy_of(self); }

Tensor as_strided_copy_composite(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                                 std::optional<std::int64_t> storage_offset) {
  return copy_of(self.as_strided(size, stride, storage_offset));
}

Tensor detach_copy_composite(const Tensor& self) { return copy_of(self.detach()); }

Tensor diagonal_copy_composite(const Tensor& self, std::int64_t offset, std::int64_t dim1,
                               std::int64_t dim2) {
  return copy_of(self.diagonal(offset, dim1, dim2));
}

Tensor expand_copy_composite(const Tensor& self, IntArrayRef size, bool implicit) {
  return copy_of(self.expand(size, implicit));
}

Tensor narrow_copy_composite(const Tensor& self, std::int64_t dim, std::int64_t start,
                             std::int64_t length) {
  // PyTorch's CPU raises no IndexError for a dimension beyond the last.
  if (dim >= self.dim()) fail<ShapeError>("dim is {}; expected one of shape {}", dim, self.sizes());
  return copy_of(self.narrow(dim, start, length));
}

Tensor permute_copy_composite(const Tensor& self, IntArrayRef dims) {
  return copy_of(self.permute(dims));
}

Tensor select_copy_composite(const Tensor& self, std::int64_t dim, std::int64_t index) {
  return copy_of(self.select(dim, index));
}

Tensor slice_copy_composite(const Tensor& self, std::int64_t dim, std::optional<std::int64_t> start,
                            std::optional<std::int64_t> end, std::int64_t step) {
  return copy_of(self.slice(dim, start, end, step));
}

Tensor squeeze_copy_composite(const Tensor& self, OptionalIntArrayRef dim) {
  return copy_of(self.squeeze(dim));
}

Tensor t_copy_composite(const Tensor& self) { return copy_of(self.t()); }

Tensor transpose_copy_composite(const Tensor& self, std::int64_t dim0, std::int64_t dim1) {
  return copy_of(self.transpose(dim0, dim1));
}

Tensor unfold_copy_composite(const Tensor& self, std::int64_t dimension, std::int64_t size,
                             std::int64_t step) {
  return copy_of(self.unfold(dimension, size, step));
}

Tensor unsqueeze_copy_composite(const Tensor& self, std::int64_t dim) {
  return copy_of(self.unsqueeze(dim));
}

Tensor view_copy_composite(const Tensor& self, IntArrayRef size) {
  // Unlike a view, a copy can take any shape whatever the strides.
  return copy_of(self.reshape(size));
}

Tensor view_copy_dtype_composite(const Tensor& self, ScalarType dtype) {
  return copy_of(self.view(dtype));
}

Tensor view_as_complex_copy_composite(const Tensor& self) { return copy_of(view_as_complex(self)); }

Tensor view_as_real_copy_composite(const Tensor& self) { return copy_of(view_as_real(self)); }

std::vector<Tensor> split_copy_composite(const Tensor& self, std::int64_t split_size,
                                         std::int64_t dim) {
  return copies_of(self.split(split_size, dim));
}

std::vector<Tensor> split_with_sizes_copy_composite(const Tensor& self, IntArrayRef split_sizes,
                                                    std::int64_t dim) {
  return copies_of(self.split_with_sizes(split_sizes, dim));
}

std::vector<Tensor> unbind_copy_composite(const Tensor& self, std::int64_t dim) {
  return copies_of(self.unbind(dim));
}

std::vector<Tensor> split_copy_into_composite(const Tensor& self, std::int64_t split_size,
                                              std::int64_t dim, TensorList out) {
  return copy_each(out, self.split(split_size, dim));
}

std::vector<Tensor> split_with_sizes_copy_into_composite(const Tensor& self,
                                                         IntArrayRef split_sizes, std::int64_t dim,
                                                         TensorList out) {
  return copy_each(out, self.split_with_sizes(split_sizes, dim));
}

std::vector<Tensor> unbind_copy_into_composite(const Tensor& self, std::int64_t dim,
                                               TensorList out) {
  return copy_each(out, self.unbind(dim));
}

}  // namespace rushlight::ops
