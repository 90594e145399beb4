#include "core/shapes.h"

#include <algorithm>
#include <ostream>

#include "core/fail.h"

namespace rushlight {

std::int64_t wrap_dim(std::int64_t dim, std::int64_t rank) {
  const std::int64_t count = std::max<std::int64_t>(rank, 1);
  if (dim < -count || dim >= count) detail::throw_bad_dimension(dim, count);
  return dim < 0 ? dim + count : dim;
}

DimSet wrap_dims(IntArrayRef dims, std::int64_t rank) {
  DimSet chosen;
  for (const std::int64_t given : dims) {
    const std::int64_t dim = wrap_dim(given, rank);
    if (chosen[dim]) fail("the dimensions are {}; expected dimension {} only once", dims, dim);
    chosen[dim] = true;
  }
  return chosen;
}

DimSet reduced_dims(OptionalIntArrayRef dims, std::int64_t rank) {
  return dims && !dims->empty() ? wrap_dims(*dims, rank) : DimSet().set();
}

std::int64_t checked_numel(IntArrayRef sizes) {
  if (sizes.size() > kMaxRank) {
    fail<ShapeError>("the shape has {} dimensions; expected at most {}", sizes.size(), kMaxRank);
  }
  std::int64_t product = 1;
  bool is_empty = false;
  for (const std::int64_t size : sizes) {
    if (size < 0) fail<ShapeError>("the shape is {}; expected no negative size", sizes);
    if (size == 0) {
      is_empty = true;
    } else if (__builtin_mul_overflow(product, size, &product)) {
      fail<ShapeError>("the shape {} overflows; expected fewer than 2^63 elements", sizes);
    }
  }
  return is_empty ? 0 : product;
}

std::int64_t checked_storage_bytes(IntArrayRef sizes, IntArrayRef strides, std::int64_t offset,
                                   ScalarType dtype) {
  const std::int64_t numel = checked_numel(sizes);
  if (strides.size() != sizes.size()) {
    fail<ShapeError>("the strides are {}; expected one for each size in {}", strides, sizes);
  }
  if (offset < 0) fail<ShapeError>("the storage offset is {}; expected at least 0", offset);

  // Even an empty tensor has an address.
  std::int64_t end = 0;
  bool overflows = __builtin_mul_overflow(offset, element_size(dtype), &end);
  overflows |= __builtin_add_overflow(offset, 1, &end);
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (strides[dim] < 0) fail<ShapeError>("the strides are {}; expected none negative", strides);
    std::int64_t reach = 0;
    overflows |=
        __builtin_mul_overflow(std::max<std::int64_t>(sizes[dim] - 1, 0), strides[dim], &reach);
    overflows |= __builtin_add_overflow(end, reach, &end);
  }
  if (!overflows && numel == 0) return 0;
  if (overflows || __builtin_mul_overflow(end, element_size(dtype), &end)) {
    fail<ShapeError>(
        "the storage for shape {} with strides {} in {} overflows; expected fewer than 2^63 bytes",
        sizes, strides, dtype);
  }
  return end;
}

DimVector contiguous_strides(IntArrayRef sizes) {
  DimVector strides(sizes.size(), 0);
  // Unsigned, since the sizes may not have been checked yet.
  std::uint64_t stride = 1;
  for (std::size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = static_cast<std::int64_t>(stride);
    stride *= std::max<std::int64_t>(sizes[dim], 1);
  }
  return strides;
}

DimVector dense_strides(IntArrayRef sizes, IntArrayRef order) {
  DimVector strides(sizes.size(), 0);
  std::uint64_t stride = 1;
  for (const std::int64_t dim : order) {
    strides[dim] = static_cast<std::int64_t>(stride);
    stride *= std::max<std::int64_t>(sizes[dim], 1);
  }
  return strides;
}

DimVector innermost_first(IntArrayRef strides) {
  DimVector order;
  for (std::size_t dim = strides.size(); dim-- > 0;) {
    std::size_t place = order.size();
    while (place > 0 && strides[order[place - 1]] > strides[dim]) --place;
    order.insert(place, static_cast<std::int64_t>(dim));
  }
  return order;
}

bool equivalent_strides(IntArrayRef sizes, IntArrayRef first, IntArrayRef second) {
  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] > 1 && first[dim] != second[dim]) return false;
  }
  return true;
}

bool is_dense(const Tensor& tensor) {
  if (tensor.is_contiguous()) return true;
  const DimVector dense = dense_strides(tensor.sizes(), innermost_first(tensor.strides()));
  return equivalent_strides(tensor.sizes(), tensor.strides(), dense);
}

DimVector strides_following(IntArrayRef shape, ArrayRef<const Tensor*> tensors) {
  const auto rank = static_cast<std::int64_t>(shape.size());
  const auto stride_along = [&](const Tensor& tensor, std::int64_t dim) {
    const std::int64_t own = dim - (rank - tensor.dim());
    return own >= 0 && tensor.sizes()[own] == shape[dim] ? tensor.strides()[own] : 0;
  };
  // Positive if `first` should lie outside `second`, negative if inside, zero if no tensor cares.
  const auto compare = [&](std::int64_t first, std::int64_t second) -> std::int64_t {
    for (const Tensor* tensor : tensors) {
      const std::int64_t first_stride = stride_along(*tensor, first);
      const std::int64_t second_stride = stride_along(*tensor, second);
      if (first_stride == 0 || second_stride == 0) continue;
      if (first_stride != second_stride) return first_stride - second_stride;
      if (shape[first] > shape[second]) return 1;
    }
    return 0;
  };

  // The order is only partial, so this is an insertion sort that steps over undecided pairs.
  DimVector order;
  for (std::int64_t dim = rank - 1; dim >= 0; --dim) {
    order.push_back(dim);
    std::size_t place = order.size() - 1;
    for (std::size_t inner = place; inner-- > 0;) {
      const std::int64_t verdict = compare(order[inner], dim);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[std::exchange(place, inner)], order[inner]);
    }
  }
  return dense_strides(shape, order);
}

DimVector strides_like(const Tensor& tensor) {
  return is_dense(tensor) ? DimVector(tensor.strides())
                          : strides_following(tensor.sizes(), &tensor);
}

bool broadcast_into(DimVector& shape, IntArrayRef other) {
  while (shape.size() < other.size()) shape.insert(0, 1);
  std::int64_t* size = shape.end() - other.size();
  for (const std::int64_t other_size : other) {
    if (*size == 1) *size = other_size;
    if (other_size != 1 && other_size != *size) return false;
    ++size;
  }
  return true;
}

bool broadcasts_to(IntArrayRef sizes, IntArrayRef shape) {
  DimVector widened = shape;
  return broadcast_into(widened, sizes) && shape == widened;
}

std::string to_string(IntArrayRef values) {
  std::string list;
  for (const std::int64_t value : values)
    list += (list.empty() ? "" : ", ") + std::to_string(value);
  return '[' + list + ']';
}

std::ostream& operator<<(std::ostream& stream, IntArrayRef values) {
  return stream << to_string(values);
}

}  // namespace rushlight
