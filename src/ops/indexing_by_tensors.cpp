// Indexing by integer tensors that broadcast together. As in NumPy, their shape stands where their
// dimensions stood if those are neighbours, and comes first otherwise.

#include <algorithm>
#include <functional>
#include <vector>

#include "core/fail.h"
#include "generated/indexing_parts.h"
#include "ops/conversions.h"
#include "ops/indexed.h"
#include "ops/output.h"

namespace rushlight::ops {
namespace {

DimVector common_shape(TensorList indices) {
  DimVector shape;
  for (const Tensor& index : indices) {
    if (!broadcast_into(shape, index.sizes())) {
      fail<IndexError>("an index has shape {}; expected one that broadcasts with the others' {}",
                       index.sizes(), shape);
    }
  }
  return shape;
}

Selection select_at(const Tensor& self, TensorList indices, IntArrayRef dims) {
  if (indices.empty() || dims.size() != indices.size() || dims.front() < 0 ||
      dims.back() >= self.dim() ||
      std::ranges::adjacent_find(dims, std::greater_equal()) != dims.end()) {
    fail<IndexError>("dims is {}; expected a rising dimension for each of {} indices", dims,
                     indices.size());
  }
  const DimVector common = common_shape(indices);
  const bool are_neighbours = dims.back() - dims.front() + 1 == std::ssize(dims);
  const std::int64_t place = are_neighbours ? dims.front() : 0;
  const bool picks_any = checked_numel(common) > 0;

  Selection selection = {{}, {}, {}, kFromEitherEnd};
  for (std::int64_t dim = 0; dim < self.dim(); ++dim) {
    if (dim == place) {
      selection.shape.append(common);
      selection.table_dims.resize(selection.shape.size(), Selection::kNone);
    }
    const std::size_t next = selection.indices.size();
    if (next < dims.size() && dims[next] == dim) {
      check_index({"an index", indices[next]}, self);
      if (picks_any) check_has_choice(indices[next], self, dim);
      selection.indices.push_back({&indices[next], place + std::ssize(common), dim});
    } else {
      selection.shape.push_back(self.sizes()[dim]);
      selection.table_dims.push_back(dim);
    }
  }
  return selection;
}

void put(const Tensor& self, TensorList indices, IntArrayRef dims, const Operand& values,
         Combine combine) {
  const Selection selection = select_at(self, indices, dims);
  if (values.is_tensor()) {
    check_same_dtype_and_device({"values", values.tensor()}, {"input", self});
    check_broadcasts_to({"values", values.tensor()}, selection.shape);
  } else {
    check_fill_value(values.scalar(), self.dtype());
  }
  const Tensor table = without_lazy_flags(self);
  scatter_into(table, selection, values, combine, /*checks_first=*/true);
  if (has_lazy_flag(self)) copy_elements(self, table);
}

}  // namespace

TensorSpec take_at_meta(const Tensor& self, TensorList indices, IntArrayRef dims) {
  return {select_at(self, indices, dims).shape, self.dtype(), self.device()};
}
void take_at_kernel(const Tensor& out, const Tensor& self, TensorList indices, IntArrayRef dims) {
  gather_into(out, self, select_at(self, indices, dims));
}

void put_at_inplace_primitive(const Tensor& self, TensorList indices, IntArrayRef dims,
                              const Operand& values, bool accumulate) {
  check_writable({"input", self});
  std::vector<Tensor> safe_indices;
  for (const Tensor& index : indices) safe_indices.push_back(safe_from(self, index));
  const Tensor safe_values = values.is_tensor() ? safe_from(self, values.tensor()) : Tensor();
  put(self, safe_indices, dims, values.is_tensor() ? safe_values : values,
      accumulate ? Combine::Sum : Combine::Replace);
  count_write(self);
}

}  // namespace rushlight::ops
