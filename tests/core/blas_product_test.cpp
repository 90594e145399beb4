// What Python cannot see: whether an operand is copied, and sizes beyond a BLAS's integers.

#include "core/blas_product.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "core/tensors.h"

namespace rushlight {
namespace {

Tensor counting(IntArrayRef sizes) {
  Tensor tensor = allocate_tensor(sizes, kDouble, kCPU);
  std::iota(tensor.data_ptr<double>(), tensor.data_ptr<double>() + tensor.numel(), 1.0);
  return tensor;
}

double& entry(const BlasMatrices& matrices, int member, int row, int column) {
  if (matrices.op != BlasOp::Plain) std::swap(row, column);
  auto* data = reinterpret_cast<double*>(matrices.data);
  return data[member * matrices.batch_stride + row + column * matrices.leading];
}

void reference_gemm(const BlasProduct& p) {
  for (int index = 0; index < p.batch * p.m * p.n; ++index) {
    const int member = index / (p.m * p.n);
    const int i = index / p.n % p.m;
    const int j = index % p.n;
    double sum = 0;
    for (int l = 0; l < p.k; ++l) sum += entry(p.a, member, i, l) * entry(p.b, member, l, j);
    double& c = entry(p.c, member, i, j);
    c = p.alpha.toDouble() * sum + p.beta.toDouble() * c;
  }
}

TEST(BlasProduct, CutsUpSizesBeyondTheLargestInteger) {
  constexpr int kLargest = 4;
  constexpr int kSize = 9;
  const DimVector sizes(3, kSize);
  const Tensor out = allocate_tensor(sizes, kDouble, kCPU);
  const Tensor input = counting(sizes);
  const auto checked_gemm = [&](const BlasProduct& p) {
    EXPECT_LE(std::max({p.batch, p.m, p.n, p.k, p.a.leading, p.b.leading, p.c.leading}), kLargest);
    reference_gemm(p);
  };
  multiply_with_blas({out, input, input, input, 2, 3}, checked_gemm, kLargest);

  const auto at = [](int line, int place) { return line * kSize + place + 1.0; };
  for (int line = 0; line < kSize * kSize; ++line) {
    for (int j = 0; j < kSize; ++j) {
      double expected = 3 * at(line, j);
      for (int l = 0; l < kSize; ++l) expected += 2 * at(line, l) * at(line / kSize * kSize + l, j);
      ASSERT_EQ(out.data_ptr<double>()[line * kSize + j], expected);
    }
  }
}

TEST(BlasProduct, CopiesOnlyWhatItCannotDescribe) {
  const Tensor memory = allocate_tensor(100, kComplexFloat, kCPU);
  const auto view = [&](std::int64_t rows, std::int64_t row_stride, std::int64_t column_stride) {
    return restride(memory, {2, rows, 4}, {0, row_stride, column_stride}, 0);
  };
  const auto is_copied = [](const Tensor& a) {
    const Tensor out = allocate_tensor({2, a.size(1), 5}, kComplexFloat, kCPU);
    const Tensor b = allocate_tensor({2, 4, 5}, kComplexFloat, kCPU);
    bool copied = false;
    multiply_with_blas({out, a, b, Tensor()}, [&](const BlasProduct& described) {
      copied = described.b.data != a.data_ptr();
      EXPECT_EQ(described.b.batch_stride, 0);
    });
    return copied;
  };
  EXPECT_FALSE(is_copied(view(3, 7, 1)));
  EXPECT_FALSE(is_copied(view(3, 1, 7)));
  EXPECT_FALSE(is_copied(view(3, 1, 7).conj()));
  EXPECT_FALSE(is_copied(view(1, 0, 7).conj()));
  EXPECT_TRUE(is_copied(view(3, 7, 1).conj()));
  EXPECT_TRUE(is_copied(view(3, 0, 1)));
  EXPECT_TRUE(is_copied(view(3, 2, 1)));
  EXPECT_TRUE(is_copied(view(3, 14, 2)));
}

}  // namespace
}  // namespace rushlight
