#include "cpu/sparse_product.h"

#include <algorithm>
#include <complex>

#include "cpu/cache_lines.h"
#include "cpu/dot_kernel.h"
#include "cpu/sparse_kernel.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// The multiplications that are worth a thread's while.
constexpr std::int64_t kGrain = 16384;
/// Independent sums pay only in rows of this many entries.
constexpr std::uint64_t kLongRow = 16;
/// How many entries ahead a sampled product fetches its rows.
constexpr std::int64_t kLookAhead = 6;

/// Fetches the start of a row. The processor sees for itself that the rest follows.
void prefetch(const std::byte* row, std::int64_t bytes) {
  for (std::int64_t byte = 0; byte < std::min(bytes, 8 * kCacheLine); byte += kCacheLine) {
    __builtin_prefetch(row + byte);
  }
}

template <class T>
T times(T x, T y) {
  return x * y;
}

/// The standard product checks for NaN each time.
template <class T>
std::complex<T> times(std::complex<T> x, std::complex<T> y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

/// A matrix times one column of the dense one. Gathering into vectors is no faster than this.
template <class T, class Index>
class ColumnProduct {
 public:
  ColumnProduct(const SparseOperands& operands, std::int64_t column)
      : indices_(static_cast<const Index*>(operands.indices)),
        values_(static_cast<const T*>(operands.values)),
        column_(static_cast<const T*>(operands.dense) + column),
        stride_(operands.columns),
        inner_(operands.inner) {}

  T sum(std::uint64_t begin, std::uint64_t end) {
    T total{};
    while (end - begin >= kLongRow) {
      const std::uint64_t stop = begin + std::min(end - begin, kSparseBlock) / 4 * 4;
      T sums[4] = {};
      for (; begin < stop; begin += 4) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) sums[i] += term(begin + i);
      }
      total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    for (; begin < end; ++begin) total += term(begin);
    return total;
  }

  bool met_bad_index() const { return met_bad_index_; }

 private:
  T term(std::uint64_t entry) {
    const auto index = static_cast<std::uint64_t>(indices_[entry]);
    if (index >= inner_) [[unlikely]] {
      met_bad_index_ = true;
      return {};
    }
    // Only integers come here with several columns.
    return times(values_[entry], column_[std::is_integral_v<T> ? index * stride_ : index]);
  }

  const Index* indices_;
  const T* values_;
  const T* column_;
  std::uint64_t stride_;
  std::uint64_t inner_;
  bool met_bad_index_ = false;
};

template <class T, class Index>
bool multiply_by_columns(const SparseOperands& operands, std::int64_t first_row,
                         std::int64_t end_row) {
  const auto* starts = static_cast<const Index*>(operands.starts);
  for (std::int64_t column = 0; column < operands.columns; ++column) {
    ColumnProduct<T, Index> product(operands, column);
    for (std::int64_t row = first_row; row < end_row; ++row) {
      const auto begin = static_cast<std::uint64_t>(starts[row]);
      const auto end = static_cast<std::uint64_t>(starts[row + 1]);
      if (begin > end || end > operands.entries) return false;
      static_cast<T*>(operands.out)[row * operands.columns + column] = product.sum(begin, end);
    }
    if (product.met_bad_index()) return false;
  }
  return true;
}

template <class Index>
SparseKernel kernel_for(ScalarType dtype, std::int64_t columns) {
  if (dtype == kLong) return multiply_by_columns<std::uint64_t, Index>;
  if (columns > 1) return RUSHLIGHT_CHOSEN(find_sparse_kernel)(dtype, columns);
  switch (dtype) {
    case kFloat: return multiply_by_columns<float, Index>;
    case kDouble: return multiply_by_columns<double, Index>;
    case kComplexFloat: return multiply_by_columns<std::complex<float>, Index>;
    default: return multiply_by_columns<std::complex<double>, Index>;
  }
}

/// Threads share out the rows by their work, which is a unit for each row and for each entry.
template <class Index>
void multiply(const SparseOperands& operands, std::int64_t rows, ScalarType dtype) {
  const auto* starts = static_cast<const Index*>(operands.starts);
  const auto entries = static_cast<std::int64_t>(operands.entries);
  if (starts[0] != 0 || starts[rows] != entries) complain_of_sparse_index({});
  // Even among starts that do not rise, more work never leads to an earlier row.
  const auto row_after = [&](std::int64_t work) {
    std::int64_t low = 0;
    for (std::int64_t high = work == 0 ? 0 : rows; low < high;) {
      const std::int64_t middle = low + (high - low) / 2;
      if (work == rows + entries || starts[middle] < work - middle) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  };
  const SparseKernel kernel = kernel_for<Index>(dtype, operands.columns);
  const std::int64_t grain = std::max<std::int64_t>(kGrain / (1 + operands.columns / 8), 1);
  parallel_for(rows + entries, grain, [&](std::int64_t begin, std::int64_t end) {
    if (!kernel(operands, row_after(begin), row_after(end))) complain_of_sparse_index({});
  });
}

}  // namespace

void sparse_product(const SparseProduct& product) {
  const CompressedMatrix& rows = product.rows;
  const SparseOperands operands = {.out = product.out.data_ptr(),
                                   .starts = rows.starts.data_ptr(),
                                   .indices = rows.indices.data_ptr(),
                                   .values = rows.values.data_ptr(),
                                   .dense = product.dense.data_ptr(),
                                   .has_wide_indices = rows.starts.dtype() == kLong,
                                   .entries = static_cast<std::uint64_t>(rows.values.numel()),
                                   .inner = static_cast<std::uint64_t>(product.dense.size(0)),
                                   .columns = product.dense.size(1)};
  (operands.has_wide_indices
       ? multiply<std::int64_t>
       : multiply<std::int32_t>)(operands, product.out.size(0), product.out.dtype());
}

void sampled_product(const SampledProduct& product) {
  const DotKernel dot = RUSHLIGHT_CHOSEN(find_dot_kernel)(product.out.dtype());
  const std::int64_t size = product.out.element_size();
  const std::int64_t length = product.a.size(1);
  const auto rows_of = [&](const Tensor& matrix, const Tensor& numbers) {
    return [data = static_cast<const std::byte*>(matrix.data_ptr()), count = matrix.size(0),
            picks = numbers.data_ptr<std::int64_t>(), bytes = length * size](std::int64_t entry) {
      const std::int64_t row = picks[entry];
      if (row < 0 || row >= count) complain_of_sparse_index({});
      return DotOperand{data + row * bytes, false};
    };
  };
  const auto a_row = rows_of(product.a, product.a_rows);
  const auto b_row = rows_of(product.b, product.b_rows);
  auto* out = static_cast<std::byte*>(product.out.data_ptr());
  parallel_for(product.out.numel(), std::max<std::int64_t>(8 * kGrain / (length + 32), 1),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t entry = begin; entry < end; ++entry) {
                   prefetch(b_row(std::min(entry + kLookAhead, end - 1)).data, length * size);
                   dot(out + entry * size, a_row(entry), b_row(entry), length);
                 }
               });
}

}  // namespace rushlight::cpu
