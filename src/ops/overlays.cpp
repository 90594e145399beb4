// Triangles, diagonals, and copies in which one view's elements are replaced.

#include <algorithm>

#include "core/fail.h"
#include "core/overlap.h"
#include "core/tensor_impl.h"
#include "generated/rearranging_parts.h"
#include "ops/assembler.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

TensorSpec triangle_spec(const Tensor& self) {
  check_min_rank({"input", self}, 2);
  return {self.sizes(), self.dtype(), self.device()};
}

/// Keeps the elements for which `side * (column - row - diagonal)` is not positive.
void copy_triangle(const Tensor& out, const Tensor& self, std::int64_t diagonal,
                   std::int64_t side) {
  const Tensor source = without_lazy_flags(self);
  Box box(out.sizes(), out.strides(), source.strides());
  box.axes[out.dim() - 1].slope = side;
  box.axes[out.dim() - 2].slope = -side;
  box.limit = side * std::clamp(diagonal, -out.size(-2), out.size(-1));
  Assembler assembler(out);
  assembler.copy(box, source);
  assembler.finish();
}

void overwrite(const Tensor& view, const Tensor& src) {
  check_same_device({"src", src}, {"input", view});
  if (src.sizes() != view.sizes()) {
    fail<ShapeError>("src has shape {}; expected that of the part that it replaces, {}",
                     src.sizes(), view.sizes());
  }
  view.copy_(src);
}

}  // namespace

TensorSpec tril_meta(const Tensor& self, std::int64_t /*diagonal*/) { return triangle_spec(self); }
void tril_kernel(const Tensor& out, const Tensor& self, std::int64_t diagonal) {
  copy_triangle(out, self, diagonal, 1);
}

TensorSpec triu_meta(const Tensor& self, std::int64_t /*diagonal*/) { return triangle_spec(self); }
void triu_kernel(const Tensor& out, const Tensor& self, std::int64_t diagonal) {
  copy_triangle(out, self, diagonal, -1);
}

TensorSpec diag_embed_meta(const Tensor& self, std::int64_t offset, std::int64_t dim1,
                           std::int64_t dim2) {
  std::int64_t order = self.size(-1);
  if (offset < 0 ? __builtin_sub_overflow(order, offset, &order)
                 : __builtin_add_overflow(order, offset, &order)) {
    fail<ShapeError>("offset is {}; expected a result of fewer than 2^63 elements", offset);
  }
  const DimSet pair = wrap_dims({dim1, dim2}, self.dim() + 1);
  DimVector shape;
  const std::int64_t* batch_size = self.sizes().begin();
  for (std::int64_t dim = 0; dim <= self.dim(); ++dim) {
    shape.push_back(pair[dim] ? order : *batch_size++);
  }
  return {shape, self.dtype(), self.device()};
}

void diag_embed_kernel(const Tensor& out, const Tensor& self, std::int64_t offset,
                       std::int64_t dim1, std::int64_t dim2) {
  fill_elements(out, 0);
  copy_elements(alias(out).diagonal(offset, dim1, dim2), self);
}

Tensor diag_composite(const Tensor& self, std::int64_t diagonal) {
  if (self.dim() == 1) return self.diag_embed(diagonal);
  if (self.dim() != 2) {
    fail<ShapeError>("input has shape {}; expected a vector or a matrix", self.sizes());
  }
  return diagonal_copy(self, diagonal);
}

Tensor diagflat_composite(const Tensor& self, std::int64_t offset) {
  return self.flatten().diag_embed(offset);
}

void fill_diagonal_inplace_composite(const Tensor& self, const Scalar& fill_value, bool wrap) {
  check_min_rank({"input", self}, 2);
  const std::int64_t columns = self.size(1);
  if (self.dim() > 2 && std::ranges::count(self.sizes(), columns) != self.dim()) {
    fail<ShapeError>("input has shape {}; expected a matrix, or sizes that are all equal",
                     self.sizes());
  }
  Tensor rest = self;
  if (wrap && columns > 0 && self.size(0) > columns) {
    const std::int64_t wrapped = self.size(0) - self.size(0) % (columns + 1);
    self.slice(0, 0, wrapped).unflatten(0, {-1, columns + 1}).diagonal(0, 1, 2).fill_(fill_value);
    rest = self.slice(0, wrapped);
  }
  while (rest.dim() > 1) rest = rest.diagonal();
  rest.fill_(fill_value);
}

Tensor diagonal_scatter_composite(const Tensor& self, const Tensor& src, std::int64_t offset,
                                  std::int64_t dim1, std::int64_t dim2) {
  Tensor result = self.clone();
  overwrite(result.diagonal(offset, dim1, dim2), src);
  return result;
}

Tensor select_scatter_composite(const Tensor& self, const Tensor& src, std::int64_t dim,
                                std::int64_t index) {
  Tensor result = self.clone();
  overwrite(result.select(dim, index), src);
  return result;
}

Tensor slice_scatter_composite(const Tensor& self, const Tensor& src, std::int64_t dim,
                               std::optional<std::int64_t> start, std::optional<std::int64_t> end,
                               std::int64_t step) {
  Tensor result = self.clone();
  overwrite(result.slice(dim, start, end, step), src);
  return result;
}

Tensor as_strided_scatter_composite(const Tensor& self, const Tensor& src, IntArrayRef size,
                                    IntArrayRef stride,
                                    std::optional<std::int64_t> storage_offset) {
  // Strides and offsets mean places in the storage, so all of that is copied. As in PyTorch, a
  // tensor whose elements share places gets one for each.
  const Tensor source = may_overlap_itself(self) ? self.clone() : self;
  const std::int64_t held = TensorImpl::of(source).storage()->bytes() / source.element_size();
  const Tensor storage = source.as_strided(held, 1, 0).clone();
  overwrite(storage.as_strided(size, stride, storage_offset.value_or(source.storage_offset())),
            src);
  return storage.as_strided(source.sizes(), source.strides(), source.storage_offset());
}

}  // namespace rushlight::ops
