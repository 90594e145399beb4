#pragma once

// What several callers of LAPACK share.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>

#include "core/fail.h"
#include "core/matrices.h"
#include "core/qr_parts.h"

namespace rushlight::cpu {

inline int lapack_int(std::int64_t count) {
  if (count > std::numeric_limits<int>::max()) {
    fail("a size, stride or workspace is {}; expected one below 2^31, which LAPACK needs", count);
  }
  return static_cast<int>(count);
}

/// Undefined if the batch is.
inline Tensor member_of(const Tensor& batch, std::int64_t member) {
  return batch.defined() ? section(batch, kBatchDim, member, member + 1) : batch;
}

/// The size of a workspace from the answer to a query, a real number that may be rounded down.
template <class T>
int asked_size(T answer) {
  constexpr double kEpsilon = std::numeric_limits<decltype(std::real(answer))>::epsilon();
  return lapack_int(static_cast<std::int64_t>(std::real(answer) * (1 + kEpsilon)) + 1);
}

/// One column-major matrix with a column to spare. OpenBLAS's complex `gemv` reads one element
/// beyond its vector, and LAPACK hands it the rows of matrices, also of those in a workspace.
inline Tensor allocate_with_spare_column(const Tensor& like, std::int64_t rows,
                                         std::int64_t columns) {
  return section(allocate_by_columns(like, 1, rows, columns + 1), kColumnDim, 0, columns);
}

/// A workspace of at least one element, with such a column for matrices of up to `spare_rows`.
class WorkArray {
 public:
  WorkArray(ScalarType dtype, std::int64_t size, std::int64_t spare_rows = 0)
      : size_(lapack_int(std::max<std::int64_t>(size, 1))),
        elements_(allocate_tensor(size_ + spare_rows, dtype, kCPU)) {}

  template <class T>
  T* data() const {
    return elements_.data_ptr<T>();
  }
  /// By address, as Fortran takes it.
  const int* size() const { return &size_; }

 private:
  int size_;
  Tensor elements_;
};

/// LAPACK may loop for ever on other numbers, index out of bounds, or end the process.
template <class T>
bool all_finite(const T* entries, std::int64_t count) {
  return std::all_of(entries, entries + count, [](const T& entry) {
    return std::isfinite(std::real(entry)) && std::isfinite(std::imag(entry));
  });
}

template <class T>
void fill_with_nan(T* entries, std::int64_t count) {
  std::fill_n(entries, count, std::numeric_limits<float>::quiet_NaN());
}

}  // namespace rushlight::cpu
