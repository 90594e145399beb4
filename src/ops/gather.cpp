#include "core/fail.h"
#include "generated/gather_parts.h"
#include "ops/indexed.h"

namespace rushlight::ops {
namespace {

Selection select_broadcast(const Tensor& self, const Tensor& indices, std::int64_t dim) {
  if (indices.dim() != self.dim()) {
    fail<ShapeError>("indices has shape {}; expected as many dimensions as input's {}",
                     indices.sizes(), self.sizes());
  }
  dim = wrap_dim(dim, self.dim());
  check_index({"indices", indices}, self);
  DimVector shape = self.sizes();
  if (!shape.empty()) shape[dim] = 1;
  if (!broadcast_into(shape, indices.sizes())) {
    fail<ShapeError>(
        "indices has shape {}; expected one that broadcasts with input's {}, apart from dimension "
        "{}",
        indices.sizes(), self.sizes(), dim);
  }
  check_has_choice(indices, self, dim);
  return select_along(shape, dim, indices, kFromEitherEnd);
}

}  // namespace

TensorSpec gather_meta(const Tensor& self, std::int64_t dim, const Tensor& index,
                       bool /*sparse_grad*/) {
  return indexed_spec(select_elements(self, dim, index).shape, self);
}
void gather_kernel(const Tensor& out, const Tensor& self, std::int64_t dim, const Tensor& index,
                   bool /*sparse_grad*/) {
  gather_into(out, self, select_elements(self, dim, index));
}

TensorSpec take_meta(const Tensor& self, const Tensor& index) {
  return indexed_spec(select_flat(self, index).shape, self);
}
void take_kernel(const Tensor& out, const Tensor& self, const Tensor& index) {
  gather_into(out, as_vector(self), select_flat(self, index));
}

TensorSpec take_along_dim_meta(const Tensor& self, const Tensor& indices,
                               std::optional<std::int64_t> dim) {
  if (dim) return indexed_spec(select_broadcast(self, indices, *dim).shape, self);
  return indexed_spec(checked_numel(select_flat(self, indices).shape), self);
}
void take_along_dim_kernel(const Tensor& out, const Tensor& self, const Tensor& indices,
                           std::optional<std::int64_t> dim) {
  if (!dim) return take_kernel(out, self, as_vector(indices));
  gather_into(out, self, select_broadcast(self, indices, *dim));
}

TensorSpec index_select_meta(const Tensor& self, std::int64_t dim, const Tensor& index) {
  const Selection selection = select_slices(self, dim, index);
  if (self.dim() > 0) return indexed_spec(selection.shape, self);
  if (index.numel() != 1) {
    fail<ShapeError>("index has shape {}; expected one element, since input is 0-d", index.sizes());
  }
  return indexed_spec({}, self);
}
void index_select_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                         const Tensor& index) {
  gather_into(out, self, select_slices(self, dim, index));
}

}  // namespace rushlight::ops
