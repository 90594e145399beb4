#include "core/blas_product.h"

#include <optional>

#include "core/matrices.h"

// A row-major matrix is its transpose to a BLAS, which is therefore asked for out.T = b.T @ a.T.

namespace rushlight {
namespace {

std::optional<BlasMatrices> describe_transpose(const Tensor& matrices, int largest) {
  const auto described = [&](BlasOp op, int leading) {
    return BlasMatrices{elements_of(matrices).data, op, leading, matrices.stride(kBatchDim)};
  };
  // A BLAS conjugates only what it also transposes.
  const std::optional<int> row_pitch = leading_dimension(matrices, kColumnDim, kRowDim, largest);
  if (row_pitch && !matrices.is_conj()) return described(BlasOp::Plain, *row_pitch);
  const std::optional<int> column_pitch = leading_dimension(matrices, kRowDim, kColumnDim, largest);
  if (!column_pitch) return std::nullopt;
  return described(matrices.is_conj() ? BlasOp::Adjoint : BlasOp::Transpose, *column_pitch);
}

/// An input as a BLAS can read it, for as long as this lives.
class BlasInput {
 public:
  BlasInput(const Tensor& matrices, int largest) {
    if (const auto in_place = describe_transpose(matrices, largest)) {
      transpose_ = *in_place;
      return;
    }
    const bool repeated = matrices.stride(kBatchDim) == 0;
    copy_ = plain_contiguous(repeated ? section(matrices, kBatchDim, 0, 1) : matrices);
    const std::int64_t columns = copy_.size(kColumnDim);
    transpose_ = {elements_of(copy_).data, BlasOp::Plain, static_cast<int>(columns),
                  repeated ? 0 : copy_.size(kRowDim) * columns};
  }

  const BlasMatrices& transpose() const { return transpose_; }

 private:
  Tensor copy_;
  BlasMatrices transpose_;
};

std::optional<ProductDim> oversized_dim(const MatrixProduct& product, int largest) {
  const Tensor& out = product.out;
  const std::int64_t rows = out.size(kRowDim);
  if (out.size(kBatchDim) > largest) return ProductDim::Batch;
  if (rows > largest || (rows > 1 && out.stride(kRowDim) > largest)) return ProductDim::Rows;
  if (out.size(kColumnDim) > largest) return ProductDim::Columns;
  if (product.a.size(kColumnDim) > largest) return ProductDim::Inner;
  return std::nullopt;
}

}  // namespace

std::optional<int> leading_dimension(const Tensor& matrices, int inner, int outer, int largest) {
  const std::int64_t length = matrices.size(inner);
  if (length > 1 && matrices.stride(inner) != 1) return std::nullopt;
  const std::int64_t leading = matrices.size(outer) > 1 ? matrices.stride(outer) : length;
  if (leading < length || leading > largest) return std::nullopt;
  return static_cast<int>(leading);
}

void multiply_with_blas(const MatrixProduct& product, FunctionRef<void(const BlasProduct&)> gemm,
                        int largest) {
  if (const std::optional<ProductDim> dim = oversized_dim(product, largest)) {
    for (const MatrixProduct& half : halves(product, *dim)) multiply_with_blas(half, gemm, largest);
    return;
  }
  const auto& [out, a, b, bias, alpha, beta, allow_tf32] = product;
  if (bias.defined() && bias.data_ptr() != out.data_ptr()) copy_elements(out, bias);
  const BlasInput left(b, largest);
  const BlasInput right(a, largest);
  const auto rows = static_cast<int>(out.size(kRowDim));
  const auto columns = static_cast<int>(out.size(kColumnDim));
  const int pitch = rows > 1 ? static_cast<int>(out.stride(kRowDim)) : columns;
  gemm({.dtype = out.dtype(),
        .batch = static_cast<int>(out.size(kBatchDim)),
        .m = columns,
        .n = rows,
        .k = static_cast<int>(a.size(kColumnDim)),
        .a = left.transpose(),
        .b = right.transpose(),
        .c = {elements_of(out).data, BlasOp::Plain, pitch, out.stride(kBatchDim)},
        .alpha = alpha,
        .beta = beta});
}

}  // namespace rushlight
