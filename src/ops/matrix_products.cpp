#include "ops/matrix_products.h"

#include "core/backend.h"
#include "core/fail.h"
#include "core/full_precision.h"
#include "core/plans/linear_algebra.h"
#include "core/workload.h"
#include "generated/linear_algebra_parts.h"
#include "ops/checks.h"
#include "ops/operands.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

/// For two matrices (rank 2) or two batches of them (rank 3).
TensorSpec product_spec(Named first, Named second, std::int64_t rank) {
  check_rank(first, rank);
  check_rank(second, rank);
  check_same_dtype_and_device(second, first);
  if (rank == 3 && second.tensor.size(0) != first.tensor.size(0)) {
    fail<ShapeError>("{} has shape {}; expected {} matrices, as in {}, which has shape {}",
                     second.name, second.tensor.sizes(), first.tensor.size(0), first.name,
                     first.tensor.sizes());
  }
  check_inner_size(first, second);
  DimVector shape = first.tensor.sizes();
  shape.back() = second.tensor.size(-1);
  return {shape, first.tensor.dtype(), first.tensor.device()};
}

/// For a vector, or a matrix if `rank` is 2, times a vector.
TensorSpec vector_product_spec(Named first, Named second, std::int64_t rank) {
  check_same_dtype_and_device(second, first);
  check_rank(first, rank);
  check_rank(second, 1);
  check_inner_size(first, second);
  return {first.tensor.sizes().slice(0, rank - 1), first.tensor.dtype(), first.tensor.device()};
}

/// Checks the terms that go with `product`, whose first factor is `first`.
TensorSpec with_bias(const TensorSpec& product, Named first, const Tensor& bias, const Scalar& beta,
                     const Scalar& alpha) {
  check_same_dtype_and_device({"input", bias}, first);
  check_broadcasts_to({"input", bias}, product.sizes);
  for (const auto& [name, factor] : {std::pair("beta", beta), std::pair("alpha", alpha)}) {
    if (!factor.fits(compute_dtype(product.dtype))) {
      fail<DTypeError>("{} is {}; expected a number that {} holds", name, factor, product.dtype);
    }
  }
  return product;
}

/// The tensor as `MatrixProduct` takes it: broadcast to three dimensions, and not negated lazily.
/// A vector is a row unless `is_column`.
Tensor as_batch(const Tensor& tensor, IntArrayRef shape, bool is_column = false) {
  if (tensor.is_neg()) return as_batch(plain_contiguous(tensor), shape, is_column);
  const std::int64_t rank = is_column ? 2 : 3;
  DimVector strides(3, 0);
  for (std::int64_t dim = 0; dim < rank; ++dim) strides[dim] = broadcast_stride(tensor, rank, dim);
  return restride(tensor, shape, strides, tensor.storage_offset());
}

/// As in BLAS, a term whose factor is zero is not read, so NaN in it does not spread.
void multiply(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& bias = {},
              Scalar beta = 0, Scalar alpha = 1) {
  beta = factor_for(beta, out.dtype());
  alpha = factor_for(alpha, out.dtype());
  const bool has_bias = beta != 0;
  const std::int64_t k = a.size(-1);
  if (k == 0 || alpha == 0) {
    return has_bias ? copy_elements(out, mul(bias, beta)) : fill_elements(out, 0);
  }

  check_workload(std::max(a.numel(), b.numel()));
  const bool by_vector = b.dim() == 1;
  const std::int64_t batch = out.dim() == 3 ? out.size(0) : 1;
  const std::int64_t m = a.dim() == 1 ? 1 : a.size(-2);
  const std::int64_t n = by_vector ? 1 : b.size(-1);
  backend_of(out).matrix_product({
      .out = restride(out, {batch, m, n}, {m * n, n, 1}, out.storage_offset()),
      .a = as_batch(a, {batch, m, k}),
      .b = as_batch(b, {batch, k, n}, by_vector),
      .bias = has_bias ? as_batch(bias, {batch, m, n}, by_vector) : Tensor(),
      .alpha = alpha,
      .beta = beta,
      .allow_tf32 = allows_tf32(),
  });
}

/// An operand of a product that is to come out in `out_dtype`.
Tensor unrounded(const Tensor& operand, ScalarType out_dtype) {
  if (out_dtype == operand.dtype()) return operand;
  if (out_dtype != kFloat || compute_dtype(operand.dtype()) != kFloat) {
    fail<DTypeError>("out_dtype is {}; expected the operands' {}, or float32 for a half type",
                     out_dtype, operand.dtype());
  }
  return operand.to(out_dtype);
}

/// Whether the rows of all matrices are evenly spaced, so that they are one matrix without a copy.
bool rows_are_one_matrix(const Tensor& matrices) {
  std::optional<std::int64_t> next_stride;
  for (std::int64_t dim = matrices.dim() - 2; dim >= 0 && matrices.numel() > 0; --dim) {
    if (matrices.size(dim) == 1) continue;
    if (next_stride && matrices.stride(dim) != *next_stride) return false;
    next_stride = matrices.stride(dim) * matrices.size(dim);
  }
  return true;
}

/// The matrices broadcast over the dimensions `batch`, which are then merged into one.
Tensor flatten_batch(const Tensor& matrices, IntArrayRef batch) {
  DimVector shape = batch;
  shape.append({matrices.size(-2), matrices.size(-1)});
  return matrices.expand(shape).reshape(
      {checked_numel(batch), matrices.size(-2), matrices.size(-1)});
}

/// `matmul` for tensors of at least two dimensions whose batches broadcast to `batch`.
Tensor multiply_matrices(const Tensor& a, const Tensor& b, IntArrayRef batch) {
  if (batch.empty()) return mm(a, b);
  DimVector shape = batch;
  shape.append({a.size(-2), b.size(-1)});
  // One large product is faster than many that share their right-hand matrix.
  if (b.dim() == 2 && rows_are_one_matrix(a)) return mm(a.flatten(0, -2), b).view(shape);
  if (a.dim() == 3 && b.dim() == 3 && a.size(0) == b.size(0)) return bmm(a, b);
  return bmm(flatten_batch(a, batch), flatten_batch(b, batch)).view(shape);
}

}  // namespace

void check_inner_size(Named first, Named second) {
  const std::int64_t rows = second.tensor.size(second.tensor.dim() == 1 ? 0 : -2);
  if (rows != first.tensor.size(-1)) {
    fail<ShapeError>("{} has shape {}; expected {} rows, one per column of {}, which has shape {}",
                     second.name, second.tensor.sizes(), first.tensor.size(-1), first.name,
                     first.tensor.sizes());
  }
}

Scalar factor_for(const Scalar& factor, ScalarType dtype) {
  if (factor.kind() <= kind_of(dtype)) return factor;
  return is_floating_point(dtype) ? Scalar(factor.toDouble()) : Scalar(factor.toLong());
}

TensorSpec mm_meta(const Tensor& self, const Tensor& mat2) {
  return product_spec({"input", self}, {"mat2", mat2}, 2);
}
void mm_kernel(const Tensor& out, const Tensor& self, const Tensor& mat2) {
  multiply(out, self, mat2);
}

TensorSpec bmm_meta(const Tensor& self, const Tensor& mat2) {
  return product_spec({"input", self}, {"mat2", mat2}, 3);
}
void bmm_kernel(const Tensor& out, const Tensor& self, const Tensor& mat2) {
  multiply(out, self, mat2);
}

TensorSpec addmm_meta(const Tensor& self, const Tensor& mat1, const Tensor& mat2,
                      const Scalar& beta, const Scalar& alpha) {
  const Named first{"mat1", mat1};
  return with_bias(product_spec(first, {"mat2", mat2}, 2), first, self, beta, alpha);
}
void addmm_kernel(const Tensor& out, const Tensor& self, const Tensor& mat1, const Tensor& mat2,
                  const Scalar& beta, const Scalar& alpha) {
  multiply(out, mat1, mat2, self, beta, alpha);
}

TensorSpec baddbmm_meta(const Tensor& self, const Tensor& batch1, const Tensor& batch2,
                        const Scalar& beta, const Scalar& alpha) {
  const Named first{"batch1", batch1};
  return with_bias(product_spec(first, {"batch2", batch2}, 3), first, self, beta, alpha);
}
void baddbmm_kernel(const Tensor& out, const Tensor& self, const Tensor& batch1,
                    const Tensor& batch2, const Scalar& beta, const Scalar& alpha) {
  multiply(out, batch1, batch2, self, beta, alpha);
}

Tensor addmm_dtype_composite(const Tensor& self, const Tensor& mat1, const Tensor& mat2,
                             ScalarType out_dtype, const Scalar& beta, const Scalar& alpha) {
  return addmm(unrounded(self, out_dtype), unrounded(mat1, out_dtype), unrounded(mat2, out_dtype),
               beta, alpha);
}

Tensor baddbmm_dtype_composite(const Tensor& self, const Tensor& batch1, const Tensor& batch2,
                               ScalarType out_dtype, const Scalar& beta, const Scalar& alpha) {
  return baddbmm(unrounded(self, out_dtype), unrounded(batch1, out_dtype),
                 unrounded(batch2, out_dtype), beta, alpha);
}

Tensor mm_dtype_composite(const Tensor& self, const Tensor& mat2, ScalarType out_dtype) {
  return mm(unrounded(self, out_dtype), unrounded(mat2, out_dtype));
}

Tensor bmm_dtype_composite(const Tensor& self, const Tensor& mat2, ScalarType out_dtype) {
  return bmm(unrounded(self, out_dtype), unrounded(mat2, out_dtype));
}

Tensor addbmm_composite(const Tensor& self, const Tensor& batch1, const Tensor& batch2,
                        const Scalar& beta, const Scalar& alpha) {
  product_spec({"batch1", batch1}, {"batch2", batch2}, 3);
  // The batch joins the inner dimension, so one product does all of the summing.
  return addmm(self, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta, alpha);
}

TensorSpec mv_meta(const Tensor& self, const Tensor& vec) {
  return vector_product_spec({"input", self}, {"vec", vec}, 2);
}
void mv_kernel(const Tensor& out, const Tensor& self, const Tensor& vec) {
  multiply(out, self, vec);
}

TensorSpec addmv_meta(const Tensor& self, const Tensor& mat, const Tensor& vec, const Scalar& beta,
                      const Scalar& alpha) {
  const Named first{"mat", mat};
  return with_bias(vector_product_spec(first, {"vec", vec}, 2), first, self, beta, alpha);
}
void addmv_kernel(const Tensor& out, const Tensor& self, const Tensor& mat, const Tensor& vec,
                  const Scalar& beta, const Scalar& alpha) {
  multiply(out, mat, vec, self, beta, alpha);
}

TensorSpec dot_meta(const Tensor& self, const Tensor& tensor) {
  return vector_product_spec({"input", self}, {"tensor", tensor}, 1);
}
void dot_kernel(const Tensor& out, const Tensor& self, const Tensor& tensor) {
  multiply(out, self, tensor);
}

TensorSpec vdot_meta(const Tensor& self, const Tensor& other) {
  return vector_product_spec({"input", self}, {"other", other}, 1);
}
void vdot_kernel(const Tensor& out, const Tensor& self, const Tensor& other) {
  multiply(out, self.conj(), other);
}

Tensor matmul_composite(const Tensor& self, const Tensor& other) {
  const Named first{"input", self};
  const Named second{"other", other};
  check_min_rank(first, 1);
  check_min_rank(second, 1);
  check_same_dtype_and_device(second, first);
  check_inner_size(first, second);
  if (self.dim() == 2 && other.dim() == 2) return mm(self, other);
  if (self.dim() <= 2 && other.dim() == 1)
    return self.dim() == 2 ? mv(self, other) : dot(self, other);

  const Tensor a = self.dim() == 1 ? self.unsqueeze(0) : self;
  const Tensor b = other.dim() == 1 ? other.unsqueeze(1) : other;
  DimVector batch = leading_sizes(a, 2);
  if (!broadcast_into(batch, leading_sizes(b, 2))) {
    fail<ShapeError>(
        "other has shape {}; expected a batch that broadcasts with that of input, which has shape "
        "{}",
        other.sizes(), self.sizes());
  }
  Tensor product = multiply_matrices(a, b, batch);
  if (self.dim() == 1) product = product.squeeze(-2);
  return other.dim() == 1 ? product.squeeze(-1) : product;
}

}  // namespace rushlight::ops
