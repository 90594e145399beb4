#include "autograd/joins_formulas.h"

#include "autograd/memory_layout.h"
#include "core/shapes.h"
#include "rushlight/generated/functions.h"

namespace rushlight::autograd {

std::vector<Tensor> cat_backward(const Tensor& gradient, std::span<const MemoryLayout> inputs,
                                 std::int64_t dim) {
  // An empty vector may have been joined along a dimension that it lacks.
  dim = gradient.dim() == 1 ? 0 : wrap_dim(dim, gradient.dim());
  const auto has_rank = [&](const MemoryLayout& input) {
    return std::ssize(input.sizes) == gradient.dim();
  };
  DimVector lengths;
  for (const MemoryLayout& input : inputs)
    lengths.push_back(has_rank(input) ? input.sizes[dim] : 0);
  std::vector<Tensor> parts = gradient.split_with_sizes(lengths, dim);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!has_rank(inputs[i])) parts[i] = parts[i].reshape(inputs[i].sizes);
  }
  return parts;
}

std::vector<Tensor> block_diag_backward(const Tensor& gradient,
                                        std::span<const MemoryLayout> inputs) {
  std::vector<Tensor> blocks;
  std::int64_t row = 0;
  std::int64_t column = 0;
  for (const MemoryLayout& input : inputs) {
    const std::int64_t rows = input.sizes.size() == 2 ? input.sizes[0] : 1;
    const std::int64_t columns = input.sizes.empty() ? 1 : input.sizes.back();
    blocks.push_back(gradient.narrow(0, row, rows).narrow(1, column, columns).view(input.sizes));
    row += rows;
    column += columns;
  }
  return blocks;
}

}  // namespace rushlight::autograd
