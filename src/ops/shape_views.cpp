// Views that keep every element and change the shape or the order of dimensions.

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "generated/views_parts.h"
#include "ops/checks.h"
#include "ops/view.h"

namespace rushlight::ops {
namespace {

/// `shape` with its -1, if it has one, replaced so that it holds the `count` elements of `old`.
DimVector complete_shape(IntArrayRef old, std::int64_t count, IntArrayRef shape) {
  DimVector sizes = shape;
  std::int64_t* const open = std::find(sizes.begin(), sizes.end(), -1);
  if (open != sizes.end()) *open = 1;
  if (std::any_of(sizes.begin(), sizes.end(), [](std::int64_t size) { return size < 0; })) {
    fail<ShapeError>("the shape is {}; expected no negative size but for one -1", shape);
  }
  std::int64_t numel = checked_numel(sizes);
  if (open != sizes.end()) {
    if (numel == 0)
      fail<ShapeError>("the shape is {}; expected no -1 beside a 0, where it could be any size",
                       shape);
    *open = count / numel;
    numel *= *open;
  }
  if (numel != count) {
    fail<ShapeError>("the shape {} is invalid for an input of shape {}; expected {} elements",
                     shape, old, count);
  }
  return sizes;
}

/// The strides that show the elements of `self`, in row-major order, in `shape`, if any do.
std::optional<DimVector> strides_for_shape(const Tensor& self, IntArrayRef shape) {
  if (self.numel() == 0 && self.sizes() == shape) return self.strides();
  if (self.is_contiguous()) return contiguous_strides(shape);

  // From the innermost outwards, new dimensions use up runs of evenly spaced elements. A run takes
  // in the next old dimension only if that continues it.
  DimVector strides(shape.size(), 0);
  std::int64_t old_dim = self.dim();
  std::int64_t run_left = 1;
  std::int64_t stride = self.strides().back();
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    while (run_left % shape[dim] != 0) {
      --old_dim;
      if (self.sizes()[old_dim] == 1) continue;
      if (run_left == 1) stride = self.strides()[old_dim];
      if (self.strides()[old_dim] != scale_stride(stride, run_left)) return std::nullopt;
      run_left *= self.sizes()[old_dim];
    }
    strides[dim] = stride;
    stride = scale_stride(stride, shape[dim]);
    run_left /= shape[dim];
  }
  return strides;
}

}  // namespace

Tensor view_view(const Tensor& self, IntArrayRef size) {
  const DimVector shape = complete_shape(self.sizes(), self.numel(), size);
  const std::optional<DimVector> strides = strides_for_shape(self, shape);
  if (!strides) {
    fail<ShapeError>(
        "input has shape {} and strides {}, which no view of shape {} fits; use reshape, which "
        "copies",
        self.sizes(), self.strides(), shape);
  }
  return make_view(self, shape, *strides);
}

Tensor view_as_composite(const Tensor& self, const Tensor& other) {
  return self.view(other.sizes());
}

Tensor reshape_composite(const Tensor& self, IntArrayRef shape) {
  if (self.is_contiguous()) return self.view(shape);
  const DimVector sizes = complete_shape(self.sizes(), self.numel(), shape);
  return strides_for_shape(self, sizes) ? self.view(sizes) : self.contiguous().view(sizes);
}

Tensor reshape_as_composite(const Tensor& self, const Tensor& other) {
  return reshape_composite(self, other.sizes());
}

Tensor ravel_composite(const Tensor& self) {
  return self.is_contiguous() ? self.view(self.numel()) : self.contiguous().view(self.numel());
}

Tensor flatten_composite(const Tensor& self, std::int64_t start_dim, std::int64_t end_dim) {
  const std::int64_t first = wrap_dim(start_dim, self.dim());
  const std::int64_t last = wrap_dim(end_dim, self.dim());
  if (first > last)
    fail("start_dim is {}; expected it not to come after end_dim, {}", start_dim, end_dim);
  if (self.dim() == 0) return self.view({1});
  if (first == last) return self;

  DimVector shape = self.sizes().slice(0, first);
  shape.push_back(checked_numel(self.sizes().slice(first, last - first + 1)));
  shape.append(self.sizes().slice(last + 1));
  return reshape_composite(self, shape);
}

Tensor unflatten_composite(const Tensor& self, std::int64_t dim, IntArrayRef sizes) {
  dim = wrap_indexed_dim(self, dim);
  if (sizes.empty()) fail<ShapeError>("sizes is empty; expected at least one");
  DimVector shape = self.sizes().slice(0, dim);
  shape.append(complete_shape(self.sizes().slice(dim, 1), self.sizes()[dim], sizes));
  shape.append(self.sizes().slice(dim + 1));
  return self.view(shape);
}

Tensor expand_view(const Tensor& self, IntArrayRef size, bool /*implicit*/) {
  const std::int64_t added = std::ssize(size) - self.dim();
  DimVector sizes = size;
  for (std::int64_t dim = std::max<std::int64_t>(added, 0); dim < std::ssize(size); ++dim) {
    if (sizes[dim] == -1) sizes[dim] = self.sizes()[dim - added];
  }
  checked_numel(sizes);
  check_broadcasts_to({"input", self}, sizes);

  DimVector strides(sizes.size(), 0);
  for (std::int64_t dim = std::ssize(sizes) - 1; dim >= 0; --dim) {
    if (dim >= added) {
      if (sizes[dim] == self.sizes()[dim - added]) strides[dim] = self.strides()[dim - added];
    } else if (sizes[dim] == 1 && self.dim() > 0) {
      strides[dim] = scale_stride(strides[dim + 1], sizes[dim + 1]);
    }
  }
  return make_view(self, sizes, strides);
}

Tensor expand_as_composite(const Tensor& self, const Tensor& other) {
  return self.expand(other.sizes());
}

Tensor broadcast_to_composite(const Tensor& self, IntArrayRef size) { return self.expand(size); }

Tensor squeeze_view(const Tensor& self, OptionalIntArrayRef dim) {
  const DimSet chosen = dim ? wrap_dims(*dim, self.dim()) : DimSet().set();
  DimVector sizes;
  DimVector strides;
  for (std::int64_t i = 0; i < self.dim(); ++i) {
    if (chosen[i] && self.sizes()[i] == 1) continue;
    sizes.push_back(self.sizes()[i]);
    strides.push_back(self.strides()[i]);
  }
  return make_view(self, sizes, strides);
}

Tensor unsqueeze_view(const Tensor& self, std::int64_t dim) {
  const std::int64_t place = wrap_dim(dim, self.dim() + 1);
  DimVector sizes = self.sizes();
  DimVector strides = self.strides();
  strides.insert(place, place == self.dim() ? 1 : scale_stride(strides[place], sizes[place]));
  sizes.insert(place, 1);
  checked_numel(sizes);
  return make_view(self, sizes, strides);
}

Tensor permute_view(const Tensor& self, IntArrayRef dims) {
  if (std::ssize(dims) != self.dim()) {
    fail<ShapeError>("dims is {}; expected each of the {} dimensions of shape {}", dims, self.dim(),
                     self.sizes());
  }
  wrap_dims(dims, self.dim());
  DimVector sizes;
  DimVector strides;
  for (const std::int64_t dim : dims) {
    sizes.push_back(self.size(dim));
    strides.push_back(self.stride(dim));
  }
  return make_view(self, sizes, strides);
}

Tensor movedim_composite(const Tensor& self, IntArrayRef source, IntArrayRef destination) {
  if (source.size() != destination.size()) {
    fail("source is {}; expected as many dimensions as in destination, {}", source, destination);
  }
  const DimSet moved = wrap_dims(source, self.dim());
  const DimSet taken = wrap_dims(destination, self.dim());
  if (self.dim() == 0) return self.permute({});
  DimVector order(self.dim(), 0);
  for (std::size_t i = 0; i < source.size(); ++i) {
    order[wrap_dim(destination[i], self.dim())] = source[i];
  }
  for (std::int64_t place = 0, dim = 0; place < self.dim(); ++place) {
    if (taken[place]) continue;
    while (moved[dim]) ++dim;
    order[place] = dim++;
  }
  return self.permute(order);
}

Tensor transpose_view(const Tensor& self, std::int64_t dim0, std::int64_t dim1) {
  const std::int64_t first = wrap_dim(dim0, self.dim());
  const std::int64_t second = wrap_dim(dim1, self.dim());
  DimVector sizes = self.sizes();
  DimVector strides = self.strides();
  if (first != second) {
    std::swap(sizes[first], sizes[second]);
    std::swap(strides[first], strides[second]);
  }
  return make_view(self, sizes, strides);
}

Tensor swapaxes_composite(const Tensor& self, std::int64_t axis0, std::int64_t axis1) {
  return self.transpose(axis0, axis1);
}

Tensor t_composite(const Tensor& self) {
  if (self.dim() > 2)
    fail<ShapeError>("input has shape {}; expected at most 2 dimensions", self.sizes());
  return self.transpose(0, -1);
}

Tensor T_composite(const Tensor& self) {
  DimVector reversed;
  for (std::int64_t dim = self.dim() - 1; dim >= 0; --dim) reversed.push_back(dim);
  return self.permute(reversed);
}

Tensor mT_composite(const Tensor& self) {
  if (self.dim() == 0) return self.transpose(0, 0);
  check_min_rank({"input", self}, 2);
  return self.transpose(-2, -1);
}

Tensor mH_composite(const Tensor& self) {
  return self.is_complex() ? mT_composite(self).conj() : mT_composite(self);
}

Tensor adjoint_composite(const Tensor& self) { return mH_composite(self); }

Tensor H_composite(const Tensor& self) {
  if (self.dim() != 0 && self.dim() != 2) {
    fail<ShapeError>("input has shape {}; expected a matrix, or use mH for a batch", self.sizes());
  }
  return mH_composite(self);
}

Tensor detach_primitive(const Tensor& self) { return alias(self); }

}  // namespace rushlight::ops
