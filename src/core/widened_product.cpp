#include "core/widened_product.h"

#include "core/dtypes.h"
#include "core/shapes.h"

namespace rushlight {

Tensor repacked(const Tensor& matrices, ScalarType dtype, IntArrayRef order) {
  DimVector distinct = matrices.sizes();
  for (const std::int64_t dim : order.slice(1)) {
    if (matrices.stride(dim) == 0) distinct[dim] = 1;
  }
  DimVector strides = dense_strides(distinct, order);
  const Tensor copy = allocate_tensor(distinct, strides, dtype, matrices.device());
  copy_elements(copy, restride(matrices, distinct, matrices.strides(), matrices.storage_offset()));
  for (const std::int64_t dim : order.slice(1)) {
    if (matrices.stride(dim) == 0) strides[dim] = 0;
  }
  return restride(copy, matrices.sizes(), strides, 0);
}

void multiply_widened(const MatrixProduct& product,
                      FunctionRef<void(const MatrixProduct&)> multiply) {
  const ScalarType compute = compute_dtype(product.out.dtype());
  const auto widened = [&](const Tensor& matrices) {
    const std::int64_t row_stride = matrices.stride(kRowDim);
    const bool by_columns = row_stride > 0 && row_stride < matrices.stride(kColumnDim);
    return by_columns ? repacked(matrices, compute, {kRowDim, kColumnDim, kBatchDim})
                      : repacked(matrices, compute, {kColumnDim, kRowDim, kBatchDim});
  };
  const Tensor out = allocate_tensor(product.out.sizes(), compute, product.out.device());
  multiply({.out = out,
            .a = widened(product.a),
            .b = widened(product.b),
            .bias = product.bias.defined() ? widened(product.bias) : Tensor(),
            .alpha = product.alpha,
            .beta = product.beta});
  copy_elements(product.out, out);
}

}  // namespace rushlight
