#pragma once

// Gaussian elimination with partial pivoting, on a whole system in each lane. The loops run on the
// CPU, and are unrolled by tracing for a GPU.

#include <cstddef>
#include <utility>

#include "math/bundles.h"
#include "math/pivot.h"

namespace rushlight::math {

/// The rows of [a | b] one after another, where a is n by n. Complex locals are not const here,
/// since g++ would then keep them in memory.
template <class Entry>
class SmallSystem {
 public:
  using Index = decltype(pivot_merit(std::declval<Entry>()));

  RUSHLIGHT_INLINE SmallSystem(Entry* entries, int n, int right_sides)
      : entries_(entries), n_(n), width_(n + right_sides) {}

  /// Replaces b by the solution and spoils a. Returns zero, or the position from 1 of the first
  /// pivot that is zero.
  RUSHLIGHT_INLINE Index solve() const {
    Index info(0);
    for (int step = 0; step < n_; ++step) {
      raise_pivot(step);
      Pivot<Entry> pivot(row(step)[step]);
      info = select(pivot.is_zero() & (info == Index(0)), Index(step + 1), info);
      in_bundles(step + 1, n_, [&](int first, auto count) {
        subtract<count>(first, step, step + 1, [&](const Entry& x) { return pivot.divide(x); });
      });
    }
    for (int step = n_ - 1; step >= 0; --step) {
      Pivot<Entry> pivot(row(step)[step]);
      for (int j = n_; j < width_; ++j) row(step)[j] = pivot.divide(row(step)[j]);
      in_bundles(0, step, [&](int first, auto count) {
        subtract<count>(first, step, n_, [](const Entry& x) { return x; });
      });
    }
    return info;
  }

 private:
  /// No more rows than lanes can be chosen, and a GPU's systems are smaller still.
  static constexpr int kMaxChosen = 16;

  RUSHLIGHT_INLINE Entry* row(std::ptrdiff_t i) const { return entries_ + i * width_; }

  RUSHLIGHT_INLINE Index find_pivot(int step) const {
    Index best = pivot_merit(row(step)[step]);
    Index chosen(step);
    for (int i = step + 1; i < n_; ++i) {
      const Index merit = pivot_merit(row(i)[step]);
      chosen = select(merit > best, Index(i), chosen);
      best = larger(merit, best);
    }
    return chosen;
  }

  RUSHLIGHT_INLINE void raise_pivot(int step) const {
    const Index chosen = find_pivot(step);
    int rows[kMaxChosen + 1];
    int total = 0;
    for (int i = step + 1; i < n_; ++i) {
      rows[total] = i;
      if constexpr (requires(Mask<Index> mask) { mask.any(); }) {
        // Among a few rows, a predictable count is worth more than the rows it would skip.
        total += n_ - step <= 8 || (chosen == Index(i)).any();
      } else {
        ++total;
      }
    }
    in_bundles(0, total,
               [&](int first, auto count) { exchange<count>(step, rows + first, chosen); });
  }

  /// Exchanges row `step` with the one of these rows that is `chosen`, in the lanes where one is.
  template <int kCount>
  RUSHLIGHT_INLINE void exchange(int step, const int* rows, const Index& chosen) const {
    Entry* others[kCount];
    Mask<Index> wanted[kCount];
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      others[i] = row(rows[i]);
      wanted[i] = chosen == Index(rows[i]);
    }
    Entry* top = row(step);
    for (int j = step; j < width_; ++j) {
      Entry sinking = top[j];
      Entry rising = sinking;
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        Entry other = others[i][j];
        rising = select(wanted[i], other, rising);
        others[i][j] = select(wanted[i], sinking, other);
      }
      top[j] = rising;
    }
  }

  /// From each of the rows that start at `first`, takes row `step` times `factor` of its entry in
  /// column `step`, in the columns from `begin` on.
  template <int kCount, class Factor>
  RUSHLIGHT_INLINE void subtract(int first, int step, int begin, Factor factor) const {
    Entry opposites[kCount];
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) opposites[i] = -factor(row(first + i)[step]);
    for (int j = begin; j < width_; ++j) {
      Entry top = row(step)[j];
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        row(first + i)[j] = multiply_add(opposites[i], top, row(first + i)[j]);
      }
    }
  }

  Entry* entries_;
  int n_;
  int width_;
};

}  // namespace rushlight::math
