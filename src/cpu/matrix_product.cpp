#include "cpu/matrix_product.h"

#include <algorithm>
#include <vector>

#include "core/blas_product.h"
#include "core/dtypes.h"
#include "core/matrices.h"
#include "core/widened_product.h"
#include "cpu/blas.h"
#include "cpu/blocked_product.h"
#include "cpu/dot_products.h"
#include "cpu/lane_batch.h"
#include "cpu/small_products.h"
#include "cpu/vector_products.h"

namespace rushlight::cpu {
namespace {

template <class T>
class BlasMultiplier {
 public:
  explicit BlasMultiplier(const BlasProduct& product)
      : product_(product), alpha_(product.alpha.to<T>()), beta_(product.beta.to<T>()) {}

  void multiply(std::int64_t member) const {
    const BlasProduct& p = product_;
    const auto at = [&](const BlasMatrices& matrices) {
      return reinterpret_cast<T*>(matrices.data) + member * matrices.batch_stride;
    };
    if (p.n == 1 && p.b.op != BlasOp::Adjoint) {
      const int stride = p.b.op == BlasOp::Plain ? 1 : p.b.leading;
      gemv(p.a.op, p.m, at(p.a), p.a.leading, at(p.b), stride, at(p.c), 1);
    } else if (p.m == 1 && p.a.op != BlasOp::Adjoint && p.b.op != BlasOp::Adjoint) {
      const BlasOp op = p.b.op == BlasOp::Plain ? BlasOp::Transpose : BlasOp::Plain;
      const int stride = p.a.op == BlasOp::Plain ? p.a.leading : 1;
      gemv(op, p.n, at(p.b), p.b.leading, at(p.a), stride, at(p.c), p.c.leading);
    } else {
      const auto a_op = static_cast<char>(p.a.op);
      const auto b_op = static_cast<char>(p.b.op);
      blas<T>().gemm(&a_op, &b_op, &p.m, &p.n, &p.k, &alpha_, at(p.a), &p.a.leading, at(p.b),
                     &p.b.leading, &beta_, at(p.c), &p.c.leading, 1, 1);
    }
  }

 private:
  void gemv(BlasOp op, int length, const T* matrix, int leading, const T* x, int x_stride, T* y,
            int y_stride) const {
    // Some releases of OpenBLAS keep a NaN of y for a beta of zero, and others drop a NaN beta.
    const T one = 1;
    if (beta_ == T(0)) {
      for (std::int64_t i = 0; i < length; ++i) y[i * y_stride] = 0;
    } else if (beta_ != one) {
      for (std::int64_t i = 0; i < length; ++i) y[i * y_stride] *= beta_;
    }
    // OpenBLAS's complex kernel for this form reads one element beyond x.
    std::vector<T> padded;
    if (is_complex(product_.dtype) && op == BlasOp::Plain) {
      padded.resize(product_.k + std::size_t{1});
      for (std::int64_t i = 0; i < product_.k; ++i) padded[i] = x[i * x_stride];
      x = padded.data();
      x_stride = 1;
    }
    const auto letter = static_cast<char>(op);
    const int rows = op == BlasOp::Plain ? length : product_.k;
    const int columns = op == BlasOp::Plain ? product_.k : length;
    blas<T>().gemv(&letter, &rows, &columns, &alpha_, matrix, &leading, x, &x_stride, &one, y,
                   &y_stride, 1);
  }

  const BlasProduct& product_;
  T alpha_;
  T beta_;
};

void gemm(const BlasProduct& product) {
  visit_matrix_dtype(product.dtype, [&]<class T>(std::type_identity<T>) {
    const BlasMultiplier<T> multiplier(product);
    const double multiplications = 1.0 * product.m * product.n * product.k;
    for_blas_ranges(product.batch, multiplications, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t member = begin; member < end; ++member) multiplier.multiply(member);
    });
  });
}

bool is_gram(const MatrixProduct& product) {
  const Tensor& a = product.a;
  const Tensor& b = product.b;
  return a.data_ptr() == b.data_ptr() && !product.bias.defined() && product.alpha == 1 &&
         a.size(kRowDim) == b.size(kColumnDim) && a.stride(kBatchDim) == b.stride(kBatchDim) &&
         a.stride(kRowDim) == b.stride(kColumnDim) && a.stride(kColumnDim) == b.stride(kRowDim) &&
         (!a.is_complex() || a.is_conj() != b.is_conj());
}

void multiply_in_lanes(const MatrixProduct& product, const LaneKernel<SmallProducts>& kernel) {
  const SmallProducts small = small_products_of(product);
  const int m = small.a.rows;
  const int k = small.a.columns;
  const int n = small.b.columns;
  run_in_lanes(kernel, small, product.out.size(kBatchDim), product.out.dtype(),
               {.scratch_entries = m * k + k * n + m * n, .multiplications = m * n * k});
}

/// A BLAS has its own kernels for vectors, and for large matrices on processors that ours are not
/// tuned for.
bool suits_blocks(const MatrixProduct& product) {
  constexpr std::int64_t kSmall = 128;
  const std::int64_t rows = product.out.size(kRowDim);
  const std::int64_t columns = product.out.size(kColumnDim);
  const bool is_small = std::max({rows, columns, product.a.size(kColumnDim)}) <= kSmall;
  return std::min(rows, columns) > 1 && fits_blocks(product) &&
         (is_small || instruction_set() != InstructionSet::Baseline);
}

/// Lanes win while moving the matrices into them costs less than setting up a product for each.
/// That is little if our own tiles can take it, and much in a BLAS.
bool suits_lanes(const MatrixProduct& product, int lanes) {
  const Tensor& out = product.out;
  const std::int64_t batch = out.size(kBatchDim);
  const std::int64_t entries =
      std::max({out.numel(), product.a.numel(), product.b.numel()}) / batch;
  if (batch < lanes || entries > 20 * lanes) return false;
  const std::int64_t most_bytes = is_gram(product) ? 1000 : 500;
  return entries * out.element_size() < most_bytes || !suits_blocks(product);
}

/// A vector times another, or times long and contiguous lines of a matrix.
bool suits_dots(const MatrixProduct& product) {
  constexpr std::int64_t kLongLine = 256;
  const bool one_row = product.out.size(kRowDim) == 1;
  const bool one_column = product.out.size(kColumnDim) == 1;
  if (one_row == one_column) return one_row;
  const std::int64_t stride = one_row ? product.b.stride(kRowDim) : product.a.stride(kColumnDim);
  return stride == 1 && product.a.size(kColumnDim) >= kLongLine;
}

}  // namespace

SmallProducts small_products_of(const MatrixProduct& product) {
  SmallProducts small{.out = matrices_of(product.out),
                      .a = matrices_of(product.a),
                      .b = matrices_of(product.b),
                      .bias = matrices_of(product.bias),
                      .is_gram = is_gram(product)};
  product.alpha.store(small.alpha, product.out.dtype());
  product.beta.store(small.beta, product.out.dtype());
  return small;
}

void matrix_product(const MatrixProduct& product) {
  if (suits_vector_products(product)) return multiply_vectors(product);
  const Tensor& out = product.out;
  if (compute_dtype(out.dtype()) != out.dtype()) {
    multiply_widened(product, [](const MatrixProduct& widened) { matrix_product(widened); });
    return;
  }
  const bool is_integral = kind_of(out.dtype()) == NumberKind::Integer;
  const auto kernel = RUSHLIGHT_CHOSEN(small_product_kernel)(out.dtype());
  if (!is_integral && suits_lanes(product, kernel.lanes)) {
    multiply_in_lanes(product, kernel);
  } else if (is_integral || suits_dots(product)) {
    multiply_by_dots(product);
  } else if (suits_blocks(product)) {
    multiply_in_blocks(product);
  } else {
    multiply_with_blas(product, [](const BlasProduct& described) { gemm(described); });
  }
}

}  // namespace rushlight::cpu
