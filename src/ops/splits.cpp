// Lists of views: the parts of one tensor, or one view of each of several.

#include <algorithm>

#include "core/fail.h"
#include "generated/splits_parts.h"
#include "ops/checks.h"
#include "ops/huge_sizes.h"
#include "ops/view.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

/// Even parts that are empty take memory, so a mistaken count must not be taken at its word.
void check_part_count(std::int64_t count) {
  constexpr std::int64_t kMostParts = std::int64_t{1} << 31;
  if (count <= 0 || count > kMostParts) {
    fail("the number of parts is {}; expected 1 to {}", count, kMostParts);
  }
  check_room_for_list(count, sizeof(TensorImpl), "the list of parts");
}

std::int64_t size_to_split(const Tensor& self, std::int64_t dim) {
  check_min_rank({"input", self}, 1);
  return self.size(dim);
}

std::vector<Tensor> split_evenly(const Tensor& self, std::int64_t sections, std::int64_t dim,
                                 std::int64_t min_rank) {
  check_min_rank({"input", self}, min_rank);
  if (sections <= 0 || self.size(dim) % sections != 0) {
    fail<ShapeError>("sections is {}; expected a divisor of {}, the size of dimension {}", sections,
                     self.size(dim), dim);
  }
  return self.tensor_split(sections, dim);
}

std::vector<Tensor> split_at(const Tensor& self, IntArrayRef indices, std::int64_t dim,
                             std::int64_t min_rank) {
  check_min_rank({"input", self}, min_rank);
  return self.tensor_split(indices, dim);
}

template <class View>
std::vector<Tensor> view_each(TensorList tensors, const View& view) {
  std::vector<Tensor> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) views.push_back(view(tensor));
  return views;
}

}  // namespace

std::vector<Tensor> unbind_view(const Tensor& self, std::int64_t dim) {
  dim = wrap_indexed_dim(self, dim);
  const std::int64_t count = self.size(dim);
  if (count > 0) check_part_count(count);
  DimVector sizes = self.sizes();
  DimVector strides = self.strides();
  sizes.erase(dim);
  strides.erase(dim);
  std::vector<Tensor> slices;
  slices.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    slices.push_back(make_view(self, sizes, strides, offset_at(self, dim, i)));
  }
  return slices;
}

std::vector<Tensor> split_with_sizes_view(const Tensor& self, IntArrayRef split_sizes,
                                          std::int64_t dim) {
  const std::int64_t whole = size_to_split(self, dim);
  dim = wrap_dim(dim, self.dim());
  DimVector sizes = self.sizes();
  std::vector<Tensor> parts;
  parts.reserve(split_sizes.size());
  std::int64_t start = 0;
  for (const std::int64_t size : split_sizes) {
    if (size < 0 || size > whole - start) break;
    sizes[dim] = size;
    parts.push_back(make_view(self, sizes, self.strides(), offset_at(self, dim, start)));
    start += size;
  }
  if (parts.size() != split_sizes.size() || start != whole) {
    fail<ShapeError>(
        "the sizes are {}; expected none negative, and a sum of {}, the size of dimension {}",
        split_sizes, whole, dim);
  }
  return parts;
}

std::vector<Tensor> split_composite(const Tensor& self, std::int64_t split_size, std::int64_t dim) {
  const std::int64_t whole = size_to_split(self, dim);
  if (split_size < (whole == 0 ? 0 : 1)) {
    fail("split_size is {}; expected a positive one for a dimension of size {}", split_size, whole);
  }
  const std::int64_t count = whole == 0 ? 1 : (whole - 1) / split_size + 1;
  check_part_count(count);
  DimVector sizes(count, split_size);
  sizes.back() = whole - (count - 1) * split_size;
  return self.split_with_sizes(sizes, dim);
}

std::vector<Tensor> split_sizes_composite(const Tensor& self, IntArrayRef split_size,
                                          std::int64_t dim) {
  return self.split_with_sizes(split_size, dim);
}

std::vector<Tensor> unsafe_split_composite(const Tensor& self, std::int64_t split_size,
                                           std::int64_t dim) {
  return split_composite(self, split_size, dim);
}

std::vector<Tensor> chunk_composite(const Tensor& self, std::int64_t chunks, std::int64_t dim) {
  const std::int64_t whole = size_to_split(self, dim);
  if (chunks <= 0) fail("chunks is {}; expected at least 1", chunks);
  if (whole == 0) return tensor_split_composite(self, chunks, dim);
  return split_composite(self, (whole - 1) / chunks + 1, dim);
}

std::vector<Tensor> tensor_split_composite(const Tensor& self, std::int64_t sections,
                                           std::int64_t dim) {
  const std::int64_t whole = size_to_split(self, dim);
  check_part_count(sections);
  DimVector sizes(sections, whole / sections);
  for (std::int64_t i = 0; i < whole % sections; ++i) ++sizes[i];
  return self.split_with_sizes(sizes, dim);
}

std::vector<Tensor> tensor_split_indices_composite(const Tensor& self, IntArrayRef indices,
                                                   std::int64_t dim) {
  const std::int64_t whole = size_to_split(self, dim);
  DimVector bounds{0};
  for (const std::int64_t index : indices) bounds.push_back(clamp_bound(index, whole));
  bounds.push_back(whole);
  if (std::ranges::is_sorted(bounds)) {
    DimVector sizes;
    for (std::size_t i = 1; i < bounds.size(); ++i) sizes.push_back(bounds[i] - bounds[i - 1]);
    return self.split_with_sizes(sizes, dim);
  }
  // The parts overlap.
  std::vector<Tensor> parts;
  for (std::size_t i = 1; i < bounds.size(); ++i) {
    parts.push_back(self.slice(dim, bounds[i - 1], bounds[i]));
  }
  return parts;
}

std::vector<Tensor> tensor_split_tensor_composite(const Tensor& self,
                                                  const Tensor& tensor_indices_or_sections,
                                                  std::int64_t dim) {
  const Tensor& given = tensor_indices_or_sections;
  if (given.dtype() != kLong || given.dim() > 1) {
    fail("tensor_indices_or_sections is {} of shape {}; expected int64, with at most one dimension",
         given.dtype(), given.sizes());
  }
  if (given.dim() == 0) return self.tensor_split(given.item<std::int64_t>(), dim);
  return self.tensor_split(given.to_vector<std::int64_t>(), dim);
}

std::vector<Tensor> hsplit_composite(const Tensor& self, std::int64_t sections) {
  return split_evenly(self, sections, self.dim() == 1 ? 0 : 1, 1);
}
std::vector<Tensor> hsplit_indices_composite(const Tensor& self, IntArrayRef indices) {
  return split_at(self, indices, self.dim() == 1 ? 0 : 1, 1);
}

std::vector<Tensor> vsplit_composite(const Tensor& self, std::int64_t sections) {
  return split_evenly(self, sections, 0, 2);
}
std::vector<Tensor> vsplit_indices_composite(const Tensor& self, IntArrayRef indices) {
  return split_at(self, indices, 0, 2);
}

std::vector<Tensor> dsplit_composite(const Tensor& self, std::int64_t sections) {
  return split_evenly(self, sections, 2, 3);
}
std::vector<Tensor> dsplit_indices_composite(const Tensor& self, IntArrayRef indices) {
  return split_at(self, indices, 2, 3);
}

Tensor atleast_1d_composite(const Tensor& self) { return self.dim() < 1 ? self.view(1) : self; }
std::vector<Tensor> atleast_1d_each_composite(TensorList tensors) {
  return view_each(tensors, atleast_1d_composite);
}

Tensor atleast_2d_composite(const Tensor& self) {
  return self.dim() < 2 ? self.view({1, self.numel()}) : self;
}
std::vector<Tensor> atleast_2d_each_composite(TensorList tensors) {
  return view_each(tensors, atleast_2d_composite);
}

Tensor atleast_3d_composite(const Tensor& self) {
  if (self.dim() < 2) return self.view({1, self.numel(), 1});
  return self.dim() == 2 ? self.unsqueeze(2) : self;
}
std::vector<Tensor> atleast_3d_each_composite(TensorList tensors) {
  return view_each(tensors, atleast_3d_composite);
}

std::vector<Tensor> broadcast_tensors_composite(TensorList tensors) {
  DimVector shape;
  for (const Tensor& tensor : tensors) {
    const DimVector so_far = shape;
    if (!broadcast_into(shape, tensor.sizes())) {
      fail<ShapeError>("tensors[{}] has shape {}; expected one that broadcasts with {}",
                       &tensor - tensors.begin(), tensor.sizes(), so_far);
    }
  }
  return view_each(tensors, [&](const Tensor& tensor) {
    return tensor.sizes() == shape ? tensor : tensor.expand(shape);
  });
}

std::vector<Tensor> meshgrid_composite(TensorList tensors,
                                       std::optional<std::string_view> indexing) {
  if (tensors.empty()) fail("tensors is empty; expected at least one tensor");
  if (indexing && indexing != "ij" && indexing != "xy") {
    fail("indexing is '{}'; expected 'ij' or 'xy'", *indexing);
  }
  const bool swaps = indexing == "xy" && tensors.size() > 1;
  const auto dim_of = [&](const Tensor& tensor) {
    const std::int64_t position = &tensor - tensors.begin();
    return swaps && position < 2 ? 1 - position : position;
  };
  DimVector shape(tensors.size(), 1);
  for (const Tensor& tensor : tensors) {
    if (tensor.dim() > 0) check_rank({"one of the tensors", tensor}, 1);
    check_same_dtype_and_device({"one of the tensors", tensor}, {"the first", tensors[0]});
    shape[dim_of(tensor)] = tensor.numel();
  }
  return view_each(tensors, [&](const Tensor& tensor) {
    DimVector line(shape.size(), 1);
    line[dim_of(tensor)] = tensor.numel();
    return tensor.view(line).expand(shape);
  });
}

}  // namespace rushlight::ops
