#pragma once

#include <cstddef>
#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

/// The sizes and strides of a batch of matrices.
struct MatrixGeometry {
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t batch_stride;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// Besides [batch, rows, columns], it reads [batch, n] as columns and [batch] as 1 by 1 matrices.
inline MatrixGeometry geometry_of(const Tensor& matrices) {
  const IntArrayRef sizes = matrices.sizes();
  const IntArrayRef strides = matrices.strides();
  const auto size = [&](std::size_t dim) { return dim < sizes.size() ? sizes[dim] : 1; };
  const auto stride = [&](std::size_t dim) { return dim < sizes.size() ? strides[dim] : 1; };
  return {size(0), size(1), size(2), stride(0), stride(1), stride(2)};
}

}  // namespace rushlight
