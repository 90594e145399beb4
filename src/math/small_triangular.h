#pragma once

// Substitution and Cholesky's factorisation, on a whole matrix in each lane. The loops run on the
// CPU, and are unrolled by tracing for a GPU. Matrices are stored by rows. Complex locals are not
// const here, since g++ would then keep them in memory.

#include <cstddef>

#include "math/bundles.h"
#include "math/parts.h"
#include "math/pivot.h"

namespace rushlight::math {

struct Triangle {
  bool upper;
  /// The diagonal is taken to be ones.
  bool unit;
};

/// Replaces the n by k matrix `x` by the solution of a @ solution = x.
template <class Entry>
RUSHLIGHT_INLINE void substitute(const Entry* a, Triangle triangle, Entry* x, std::ptrdiff_t n,
                                 int k) {
  for (std::ptrdiff_t step = 0; step < n; ++step) {
    const std::ptrdiff_t i = triangle.upper ? n - 1 - step : step;
    const std::ptrdiff_t first_solved = triangle.upper ? i + 1 : 0;
    Pivot<Entry> pivot(a[i * n + i]);
    in_bundles(0, k, [&]<int kCount>(int first, std::integral_constant<int, kCount>) {
      Entry* const strip = x + first;
      Entry sums[kCount];
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) sums[j] = strip[i * k + j];
      for (std::ptrdiff_t l = first_solved; l < first_solved + step; ++l) {
        Entry opposite = -a[i * n + l];
#pragma GCC unroll 4
        for (int j = 0; j < kCount; ++j)
          sums[j] = multiply_add(opposite, strip[l * k + j], sums[j]);
      }
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) strip[i * k + j] = sums[j];
    });
    if (triangle.unit) continue;
    for (int j = 0; j < k; ++j) x[i * k + j] = pivot.divide(x[i * k + j]);
  }
}

/// The root of a pivot. Unless that is positive it is NaN, which then spreads to all later columns.
template <class Entry>
class CholeskyPivot {
  using V = Part<Entry>;

 public:
  RUSHLIGHT_INLINE explicit CholeskyPivot(const Entry& pivot)
      : root_(select(real_part(pivot) > V(0), sqrt(real_part(pivot)), Format<V>::kNan)),
        reciprocal_(V(1) / root_) {}

  RUSHLIGHT_INLINE Mask<V> fails() const { return is_nan(root_); }
  RUSHLIGHT_INLINE Entry root() const { return from_real<Entry>(root_); }
  /// The root of any number is far enough from the ends of the range to have a reciprocal.
  RUSHLIGHT_INLINE Entry divide(const Entry& dividend) const { return dividend * reciprocal_; }

 private:
  V root_;
  V reciprocal_;
};

/// Replaces a Hermitian matrix, of which the lower triangle is read, by its lower factor. Returns
/// zero, or the position from 1 of the first pivot that is not positive.
template <class Entry>
RUSHLIGHT_INLINE Signed<Part<Entry>> factor_cholesky(Entry* a, int n, std::ptrdiff_t pitch) {
  using Index = Signed<Part<Entry>>;
  Index info(0);
  for (int step = 0; step < n; ++step) {
    Entry* const top = a + step * pitch;
    in_bundles(step, n, [&]<int kCount>(int first, std::integral_constant<int, kCount>) {
      Entry* const rows = a + first * pitch;
      Entry sums[kCount];
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) sums[i] = rows[i * pitch + step];
      for (int l = 0; l < step; ++l) {
        Entry opposite = -conjugated(top[l]);
#pragma GCC unroll 4
        for (int i = 0; i < kCount; ++i)
          sums[i] = multiply_add(rows[i * pitch + l], opposite, sums[i]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) rows[i * pitch + step] = sums[i];
    });
    const CholeskyPivot<Entry> pivot(top[step]);
    info = select(pivot.fails() & (info == Index(0)), Index(step + 1), info);
    top[step] = pivot.root();
    for (int i = step + 1; i < n; ++i) {
      a[i * pitch + step] = pivot.divide(a[i * pitch + step]);
      top[i] = from_real<Entry>(0);
    }
  }
  return info;
}

}  // namespace rushlight::math
