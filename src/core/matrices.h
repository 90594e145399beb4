#pragma once

// Batches of matrices, shaped [batch, rows, columns], as the linear algebra families take them.

#include <array>
#include <complex>
#include <cstdint>
#include <type_traits>

#include "core/plans/linear_algebra.h"
#include "core/tensors.h"

namespace rushlight {

inline constexpr int kBatchDim = 0;
inline constexpr int kRowDim = 1;
inline constexpr int kColumnDim = 2;

/// `visit_dtype` for float32, float64, complex64 and complex128 alone.
template <class Visit>
decltype(auto) visit_matrix_dtype(ScalarType dtype, Visit&& visit) {
  if (dtype == kFloat) return visit(std::type_identity<float>());
  if (dtype == kDouble) return visit(std::type_identity<double>());
  if (dtype == kComplexFloat) return visit(std::type_identity<std::complex<float>>());
  return visit(std::type_identity<std::complex<double>>());
}

/// The view of the positions from `begin` up to `end` along `dim`.
Tensor section(const Tensor& matrices, int dim, std::int64_t begin, std::int64_t end);

/// The view with rows and columns exchanged.
Tensor transposed(const Tensor& matrices);

/// The dimensions of a matrix product.
enum class ProductDim : std::uint8_t { Batch, Rows, Columns, Inner };

/// Two products that, run in order, do what `product` does. Their outputs are sections of its.
std::array<MatrixProduct, 2> halves(const MatrixProduct& product, ProductDim dim);

/// A copy without lazy flags, in which each matrix is stored column after column.
Tensor column_major_copy(const Tensor& matrices);

}  // namespace rushlight
