#include "ops/matrix_batches.h"

#include <algorithm>

#include "core/fail.h"
#include "core/workload.h"
#include "ops/matrix_checks.h"
#include "ops/operands.h"

namespace rushlight::ops {

TensorSpec matrices_spec(IntArrayRef shape, const Tensor& like, bool by_columns) {
  TensorSpec spec(shape, like.dtype(), like.device());
  if (by_columns) {
    spec.strides[shape.size() - 2] = 1;
    spec.strides.back() = std::max<std::int64_t>(shape[shape.size() - 2], 1);
  }
  return spec;
}

TensorSpec matrices_spec(const Tensor& like, std::int64_t rows, std::int64_t columns,
                         bool by_columns) {
  return matrices_spec(joined(leading_sizes(like, 2), {rows, columns}), like, by_columns);
}

TensorSpec info_spec(const Tensor& matrices) {
  return {leading_sizes(matrices, 2), kInt, matrices.device()};
}

TensorSpec solution_spec(Named a, Named b, bool left) {
  check_square(a);
  check_min_rank(b, 2);
  check_same_dtype_and_device(b, a);
  const std::int64_t n = a.tensor.size(-1);
  if (b.tensor.size(left ? -2 : -1) != n) {
    fail<ShapeError>("{} has shape {}; expected {} {} to match {}, which has shape {}", b.name,
                     b.tensor.sizes(), n, left ? "rows" : "columns", a.name, a.tensor.sizes());
  }
  DimVector shape = common_shape(a, b, 2);
  shape.append(b.tensor.sizes().slice(b.tensor.dim() - 2));
  return matrices_spec(shape, a.tensor, /*by_columns=*/!left);
}

Tensor as_one_batch(const Tensor& matrices, IntArrayRef batch) {
  check_workload(matrices);
  const std::int64_t rows = matrices.size(-2);
  const std::int64_t columns = matrices.size(-1);
  const Tensor plain = matrices.is_neg() ? alias(matrices).resolve_neg() : matrices;
  const std::int64_t count = checked_numel(batch);
  if (batch.size() <= 1 || plain.numel() == rows * columns) {
    const bool repeats = plain.numel() == rows * columns;
    return restride(plain, {count, rows, columns},
                    {repeats ? 0 : plain.stride(0), plain.stride(-2), plain.stride(-1)},
                    plain.storage_offset());
  }
  return alias(plain).expand(joined(batch, {rows, columns})).reshape({count, rows, columns});
}

Tensor as_one_batch(const Tensor& matrices) {
  check_workload(matrices);
  if (matrices.dim() == 3 && !matrices.is_neg()) return matrices;
  return as_one_batch(matrices, leading_sizes(matrices, 2));
}

Tensor with_flat_batch(const Tensor& result, std::int64_t kept) {
  const std::int64_t first = result.dim() - kept;
  if (first == 1) return result;
  DimVector sizes = {result.numel()};
  DimVector strides = {1};
  for (std::int64_t dim = first; dim < result.dim(); ++dim) {
    sizes[0] /= result.size(dim);
    strides[0] *= result.size(dim);
    sizes.push_back(result.size(dim));
    strides.push_back(result.stride(dim));
  }
  return restride(result, sizes, strides, result.storage_offset());
}

void fill_identity(const Tensor& matrices) {
  fill_elements(matrices, 0);
  fill_elements(alias(matrices).diagonal(0, -2, -1), 1);
}

}  // namespace rushlight::ops
