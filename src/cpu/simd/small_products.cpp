#include "cpu/small_products.h"

#include "cpu/simd/lane_matrices.h"
#include "math/bundles.h"
#include "math/parts.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// `kCount` neighbouring entries of a row of the product, whose sums do not wait for each other.
template <int kCount, class Entry, class Finish>
RUSHLIGHT_INLINE void multiply_strip(const Entry* a_row, const Entry* b, int k, int n, int column,
                                     Finish finish) {
  Entry sums[kCount];
#pragma GCC unroll 4
  for (int j = 0; j < kCount; ++j) sums[j] = a_row[0] * b[column + j];
  for (int l = 1; l < k; ++l) {
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      sums[j] = math::multiply_add(a_row[l], b[l * n + column + j], sums[j]);
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < kCount; ++j) finish(column + j, sums[j]);
}

template <class T>
[[gnu::flatten]] bool multiply(const SmallProducts& products, std::int64_t begin, std::int64_t end,
                               void* scratch) {
  using Entry = LanesOf<T>;
  const int m = products.a.rows;
  const int k = products.a.columns;
  const int n = products.b.columns;
  const bool biased = products.bias.data != nullptr;
  const bool is_gram = products.is_gram;
  const Entry alpha = broadcast<T>(products.alpha);
  const Entry beta = broadcast<T>(products.beta);
  auto* a = static_cast<Entry*>(scratch);
  Entry* b = a + m * k;
  Entry* out = b + k * n;
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    LaneMatrices<T>(products.a, first, end).read(a, k);
    if (is_gram) {
      for (int j = 0; j < n; ++j) {
        for (int l = 0; l < k; ++l) b[l * n + j] = math::conjugated(a[j * k + l]);
      }
    } else {
      LaneMatrices<T>(products.b, first, end).read(b, n);
    }
    if (biased) LaneMatrices<T>(products.bias, first, end).read(out, n);
    for (int i = 0; i < m; ++i) {
      const auto finish = [&, row = out + i * n](int column, const Entry& sum) {
        if (is_gram) {
          out[column * n + i] = math::conjugated(sum);
          row[column] = sum;
        } else {
          row[column] = biased ? math::multiply_add(beta, row[column], alpha * sum) : alpha * sum;
        }
      };
      math::in_bundles(is_gram ? i : 0, n, [&](int column, auto count) {
        multiply_strip<count>(a + i * k, b, k, n, column, finish);
      });
    }
    LaneMatrices<T>(products.out, first, end).write(out, n);
  }
  return false;
}

}  // namespace

LaneKernel<SmallProducts> small_product_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype, []<class T>(std::type_identity<T>) { return &multiply<T>; });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
