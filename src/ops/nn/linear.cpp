#include "core/backend.h"
#include "core/fail.h"
#include "core/full_precision.h"
#include "core/plans/linear_algebra.h"
#include "core/workload.h"
#include "generated/linear_parts.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

void check_features(Named input, const Tensor& weight, std::int64_t dim) {
  check_min_rank(input, 1);
  check_same_dtype_and_device(input, {"weight", weight});
  if (input.tensor.size(-1) != weight.size(dim)) {
    fail<ShapeError>("{} has shape {}; expected {} features, since weight has shape {}", input.name,
                     input.tensor.sizes(), weight.size(dim), weight.sizes());
  }
}

/// A tensor's last dimension as the columns of a batch of one matrix. It is copied only if its rows
/// are not evenly spaced.
Tensor as_rows(const Tensor& tensor, std::int64_t rows, std::int64_t columns) {
  if (tensor.is_neg()) return as_rows(plain_contiguous(tensor), rows, columns);
  if (!tensor.is_contiguous()) return tensor.reshape({1, rows, columns});
  return restride(tensor, {1, rows, columns}, {rows * columns, columns, 1},
                  tensor.storage_offset());
}

/// A vector or matrix, transposed, as a batch of one.
Tensor as_columns(const Tensor& weight, std::int64_t outputs) {
  if (weight.is_neg()) return as_columns(plain_contiguous(weight), outputs);
  return restride(weight, {1, weight.size(-1), outputs},
                  {0, weight.stride(-1), broadcast_stride(weight, 2, 0)}, weight.storage_offset());
}

}  // namespace

TensorSpec linear_meta(const Tensor& input, const Tensor& weight, OptionalRef<Tensor> bias) {
  if (weight.dim() != 1) check_rank({"weight", weight}, 2);
  check_features({"input", input}, weight, -1);
  DimVector shape = leading_sizes(input, 1);
  if (weight.dim() == 2) shape.push_back(weight.size(0));
  if (bias) {
    check_same_dtype_and_device({"bias", *bias}, {"input", input});
    check_broadcasts_to({"bias", *bias}, shape);
  }
  return {shape, input.dtype(), input.device()};
}

void linear_kernel(const Tensor& out, const Tensor& input, const Tensor& weight,
                   OptionalRef<Tensor> bias) {
  if (input.size(-1) == 0) return bias ? copy_elements(out, *bias) : fill_elements(out, 0);
  const std::int64_t outputs = weight.dim() == 2 ? weight.size(0) : 1;
  check_workload(std::max(input.numel(), weight.numel()));
  const std::int64_t rows = out.numel() / outputs;
  MatrixProduct product = {.out = as_rows(out, rows, outputs),
                           .a = as_rows(input, rows, input.size(-1)),
                           .b = as_columns(weight, outputs),
                           .bias = {},
                           .beta = bias ? 1 : 0,
                           .allow_tf32 = allows_tf32()};
  if (bias && bias->dim() < weight.dim() && !bias->is_neg()) {
    product.bias = restride(*bias, product.out.sizes(), {0, 0, broadcast_stride(*bias, 1, 0)},
                            bias->storage_offset());
  } else if (bias) {
    copy_elements(out, *bias);
    product.bias = product.out;
  }
  backend_of(out).matrix_product(product);
}

Tensor linear_sparse(const Tensor& input, const Tensor& weight, OptionalRef<Tensor> bias) {
  const Tensor product = matmul(input, weight.t());
  return bias ? *bias + product : product;
}

Tensor bilinear_composite(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                          OptionalRef<Tensor> bias) {
  check_rank({"weight", weight}, 3);
  check_features({"input1", input1}, weight, 1);
  check_features({"input2", input2}, weight, 2);
  if (leading_sizes(input1, 1) != leading_sizes(input2, 1)) {
    fail<ShapeError>("input2 has shape {}; expected that of input1, {}, but for the last dimension",
                     input2.sizes(), input1.sizes());
  }
  const std::int64_t outputs = weight.size(0);
  if (bias && bias->sizes() != IntArrayRef{outputs}) {
    fail<ShapeError>("bias has shape {}; expected [{}]", bias->sizes(), outputs);
  }
  if (bias) check_same_dtype_and_device({"bias", *bias}, {"weight", weight});
  const Tensor forms =
      linear(input2, weight.flatten(0, 1)).unflatten(-1, {outputs, weight.size(1)});
  const Tensor values = matmul(forms, input1.unsqueeze(-1)).squeeze(-1);
  return bias ? values + *bias : values;
}

}  // namespace rushlight::ops
