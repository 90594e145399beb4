// Slices and joins of sparse tensors. Only the stored entries get a gradient from them.

#include "core/fail.h"
#include "core/shapes.h"
#include "generated/gather_parts.h"
#include "generated/joins_parts.h"
#include "generated/view_copies_parts.h"
#include "generated/views_parts.h"
#include "ops/checks.h"
#include "ops/sparse/entries.h"
#include "ops/sparse/structure.h"
#include "ops/view.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// The entries at these positions, which get new coordinates along `dim`.
void keep_entries(Entries& entries, const Tensor& positions, std::int64_t dim,
                  const Tensor& places) {
  entries.coordinates = entries.coordinates.index_select(1, positions);
  entries.coordinates[dim].copy_(places);
  entries.values = entries.values.index_select(0, positions);
}

Entries narrowed(const Tensor& self, std::int64_t dim, std::int64_t start, std::int64_t length) {
  Entries entries(self);
  entries.sizes[dim] = length;
  if (entries.is_dense(dim)) {
    entries.values = entries.values.narrow_copy(entries.value_dim(dim), start, length);
  } else {
    const Tensor places = entries.coordinates[dim] - start;
    const Tensor kept = places.ge(0).logical_and_(places.lt(length)).nonzero().view({-1});
    keep_entries(entries, kept, dim, places.index_select(0, kept));
  }
  return entries;
}

/// Each entry comes once for each element of `index` that equals its coordinate along `dim`.
void repeat_matches(Entries& entries, std::int64_t dim, const Tensor& index) {
  const auto [sorted, order] = sort(entries.coordinates[dim]);
  const Tensor ends = searchsorted(sorted, index, /*out_int32=*/false, /*right=*/true);
  const Tensor counts = ends - searchsorted(sorted, index);
  const Tensor places = repeat_interleave(counts);
  const Tensor ranks =
      arange(places.numel(), places.options()) + (ends - counts.cumsum(0)).index_select(0, places);
  keep_entries(entries, order.index_select(0, ranks), dim, places);
}

/// A vector of positions counted from 0.
Tensor wrapped_positions(const Tensor& index, std::int64_t size) {
  if (index.dim() > 1 || !is_strided(index) || (index.dtype() != kLong && index.dtype() != kInt)) {
    fail<IndexError>(
        "index has shape {}, dtype {} and layout {}; expected a strided vector of "
        "int64 or int32",
        index.sizes(), index.dtype(), index.layout());
  }
  const Tensor positions = index.flatten().to(kLong);
  if (positions.lt(-size).logical_or_(positions.ge(size)).any().item<bool>()) {
    fail<IndexError>("index has an element out of bounds; expected {} to {}", -size, size - 1);
  }
  return where(positions.lt(0), positions + size, positions);
}

void check_joinable(TensorList tensors, std::int64_t dim) {
  const Tensor& first = tensors[0];
  for (const Tensor& tensor : tensors) {
    if (is_strided(tensor)) {
      fail<NotImplementedError>("some tensors are sparse and some strided; expected one kind");
    }
    check_same_device({"a later tensor", tensor}, {"the first", first});
    DimVector sizes = tensor.sizes();
    if (tensor.dim() == first.dim()) sizes[dim] = first.size(dim);
    if (IntArrayRef(sizes) != first.sizes() || tensor.dense_dim() != first.dense_dim()) {
      fail<ShapeError>(
          "a tensor has shape {} and {} dense dimensions; expected those of the first, {} and {}, "
          "except for the size of dimension {}",
          tensor.sizes(), tensor.dense_dim(), first.sizes(), first.dense_dim(), dim);
    }
  }
}

/// `values` amid zeros, so that they begin at `start` in a dimension of this size.
Tensor padded(const Tensor& values, std::int64_t dim, std::int64_t start, std::int64_t size) {
  DimVector shape = values.sizes();
  shape[dim] = size;
  return zeros(shape, values.options()).slice_scatter(values, dim, start, start + values.size(dim));
}

}  // namespace

Tensor narrow_copy_sparse(const Tensor& self, std::int64_t dim, std::int64_t start,
                          std::int64_t length) {
  dim = wrap_indexed_dim(self, dim);
  // This checks the range.
  empty(self.sizes(), TensorOptions(kBool).device(kMeta)).narrow(dim, start, length);
  return narrowed(self, dim, start < 0 ? start + self.size(dim) : start, length).like(self);
}

Tensor select_sparse(const Tensor& self, std::int64_t dim, std::int64_t index) {
  dim = wrap_indexed_dim(self, dim);
  const std::int64_t size = self.size(dim);
  if (index < -size || index >= size) {
    fail<IndexError>("index {} is out of bounds for dimension {} with size {}", index, dim, size);
  }
  Entries entries = narrowed(self, dim, index < 0 ? index + size : index, 1);
  entries.sizes.erase(dim);
  if (entries.is_dense(dim)) {
    entries.values = entries.values.select(entries.value_dim(dim), 0);
  } else if (entries.coordinates.size(0) == 1) {
    return entries.values.sum(0, /*keepdim=*/false, self.dtype());
  } else {
    entries.coordinates =
        cat({entries.coordinates.slice(0, 0, dim), entries.coordinates.slice(0, dim + 1)});
  }
  return entries.like(self);
}

Tensor index_select_sparse(const Tensor& self, std::int64_t dim, const Tensor& index) {
  dim = wrap_indexed_dim(self, dim);
  check_same_device({"index", index}, {"input", self});
  const Tensor positions = wrapped_positions(index, self.size(dim));
  Entries entries(self);
  entries.sizes[dim] = positions.numel();
  if (entries.is_dense(dim)) {
    entries.values = entries.values.index_select(entries.value_dim(dim), positions);
  } else {
    repeat_matches(entries, dim, positions);
    entries.is_in_order = false;
  }
  return entries.like(self);
}

Tensor unsqueeze_sparse(const Tensor& self, std::int64_t dim) {
  dim = wrap_dim(dim, self.dim() + 1);
  Entries entries(self);
  const Tensor rows = entries.coordinates;
  entries.sizes.insert(dim, 1);
  if (dim > rows.size(0)) {
    entries.values = entries.values.unsqueeze(entries.value_dim(dim));
  } else {
    const Tensor added = zeros({1, rows.size(1)}, rows.options());
    entries.coordinates = cat({rows.slice(0, 0, dim), added, rows.slice(0, dim)});
  }
  return entries.like(self);
}

Tensor cat_sparse(TensorList tensors, std::int64_t dim) {
  dim = wrap_indexed_dim(tensors[0], dim);
  check_joinable(tensors, dim);
  std::int64_t size = 0;
  for (const Tensor& tensor : tensors) {
    if (__builtin_add_overflow(size, tensor.size(dim), &size)) {
      fail<ShapeError>("the sizes of dimension {} overflow; expected a sum below 2^63", dim);
    }
  }

  std::vector<Tensor> coordinates;
  std::vector<Tensor> values;
  std::int64_t start = 0;
  for (const Tensor& tensor : tensors) {
    Entries part(tensor);
    if (part.is_dense(dim)) {
      part.values = padded(part.values, part.value_dim(dim), start, size);
    } else {
      part.coordinates = part.coordinates.clone();
      part.coordinates[dim].add_(start);
    }
    coordinates.push_back(part.coordinates);
    values.push_back(part.values);
    start += tensor.size(dim);
  }
  Entries whole(tensors[0].sizes(), cat(coordinates, 1), cat(values));
  whole.sizes[dim] = size;
  return whole.like(tensors[0]);
}

Tensor stack_sparse(TensorList tensors, std::int64_t dim) {
  std::vector<Tensor> slices;
  for (const Tensor& tensor : tensors) slices.push_back(tensor.unsqueeze(dim));
  return cat(slices, dim);
}

}  // namespace rushlight::ops
