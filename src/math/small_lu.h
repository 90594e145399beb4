#pragma once

// Gaussian elimination with partial pivoting, on a whole matrix in each lane. The loops run on the
// CPU, and are unrolled by tracing for a GPU.

#include <cstddef>
#include <utility>

#include "math/bundles.h"
#include "math/determinant.h"
#include "math/pivot.h"

namespace rushlight::math {

struct LuShape {
  int rows;
  int columns;
  int right_sides;
  /// From one row of [a | b] to the next.
  int pitch;
};

/// Works in place on the rows of [a | b]. Each entry meets the steps in order and rounds alike
/// whatever the blocking, so a row cancels exactly against its copy. Complex locals are not const
/// here, since g++ would then keep them in memory.
template <class Entry>
class SmallLu {
 public:
  using Index = decltype(pivot_merit(std::declval<Entry>()));

  /// `chosen` has room for the row, from 0, that each step exchanges its own with.
  RUSHLIGHT_INLINE SmallLu(Entry* entries, Index* chosen, const LuShape& shape)
      : entries_(entries),
        chosen_(chosen),
        rows_(shape.rows),
        steps_(shape.rows < shape.columns ? shape.rows : shape.columns),
        width_(shape.columns + shape.right_sides),
        pitch_(shape.pitch) {}

  RUSHLIGHT_INLINE Entry* row(std::ptrdiff_t i) const { return entries_ + i * pitch_; }

  /// Leaves U in a, and L too if `keeps_lower`. Returns zero, or the position from 1 of the first
  /// pivot that is zero.
  RUSHLIGHT_INLINE Index factor(bool pivoting, bool keeps_lower) const {
    Index info(0);
    for (int first = 0, last = 0; first < steps_; first = last) {
      const bool delays = steps_ - first >= kDepth + kFewRows;
      last = delays ? first + kDepth : steps_;
      for (int step = first; step < last; ++step) {
        chosen_[step] = pivoting ? find_pivot(step) : Index(step);
        if (pivoting) raise_pivot(step, keeps_lower ? 0 : delays ? first : step);
        Pivot<Entry> pivot(row(step)[step]);
        info = select(pivot.is_zero() & (info == Index(0)), Index(step + 1), info);
        for (int i = step + 1; i < rows_; ++i) row(i)[step] = multiplier(row(i)[step], pivot);
        subtract_step(step, {step + 1, rows_}, {step + 1, delays ? last : width_});
      }
      if (!delays) break;
      for (int step = first; step + 1 < last; ++step) {
        subtract_step(step, {step + 1, last}, {last, width_});
      }
      subtract_steps(first, {last, rows_}, {last, width_});
    }
    return info;
  }

  /// After `factor` of a square matrix, replaces b by the solution.
  RUSHLIGHT_INLINE void substitute() const {
    for (int last = rows_, first = 0; last > 0; last = first) {
      first = last >= kDepth + kFewRows ? last - kDepth : 0;
      for (int step = last - 1; step >= first; --step) {
        Pivot<Entry> pivot(row(step)[step]);
        for (int j = rows_; j < width_; ++j) row(step)[j] = pivot.divide(row(step)[j]);
        subtract_step(step, {first, step}, {rows_, width_});
      }
      if (first > 0) subtract_steps(first, {0, first}, {rows_, width_});
    }
  }

  /// After `factor` of a square matrix.
  RUSHLIGHT_INLINE Determinant<Entry> determinant() const {
    auto product = Determinant<Entry>::one();
    for (int step = 0; step < steps_; ++step) {
      product = product * product.of_pivot(row(step)[step], chosen_[step] != Index(step));
    }
    return product;
  }

 private:
  struct Range {
    int begin;
    int end;
  };

  /// No more rows than lanes can be chosen, and a GPU's matrices are smaller still.
  static constexpr int kMaxChosen = 16;
  /// The steps that share one pass over the rest of the matrix, unless that has only a few rows.
  static constexpr int kDepth = 4;
  static constexpr int kFewRows = 8;

  RUSHLIGHT_INLINE Index find_pivot(int step) const {
    Index best = pivot_merit(row(step)[step]);
    Index chosen(step);
    for (int i = step + 1; i < rows_; ++i) {
      const Index merit = pivot_merit(row(i)[step]);
      chosen = select(merit > best, Index(i), chosen);
      best = larger(merit, best);
    }
    return chosen;
  }

  RUSHLIGHT_INLINE void raise_pivot(int step, int first_column) const {
    const Index chosen = chosen_[step];
    int rows[kMaxChosen + 1];
    int total = 0;
    for (int i = step + 1; i < rows_; ++i) {
      rows[total] = i;
      if constexpr (requires(Mask<Index> mask) { mask.any(); }) {
        // Among a few rows, a predictable count is worth more than the rows it would skip.
        total += rows_ - step <= kFewRows || (chosen == Index(i)).any();
      } else {
        ++total;
      }
    }
    in_bundles(0, total, [&](int first, auto count) {
      exchange<count>(step, rows + first, chosen, first_column);
    });
  }

  /// Exchanges row `step` with the one of these rows that is `chosen`, in the lanes where one is.
  template <int kCount>
  RUSHLIGHT_INLINE void exchange(int step, const int* rows, const Index& chosen,
                                 int first_column) const {
    Entry* others[kCount];
    Mask<Index> wanted[kCount];
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      others[i] = row(rows[i]);
      wanted[i] = chosen == Index(rows[i]);
    }
    Entry* top = row(step);
    for (int j = first_column, end = width_; j < end; ++j) {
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

  /// From each of `rows`, takes row `step` times its own entry in column `step`.
  [[gnu::noinline, gnu::flatten]] void subtract_step(int step, Range rows, Range columns) const {
    in_bundles(rows.begin, rows.end,
               [&](int first, auto count) { subtract<count, 1>(step, first, columns); });
  }

  /// The same for `kDepth` steps from `step` on.
  [[gnu::noinline, gnu::flatten]] void subtract_steps(int step, Range rows, Range columns) const {
    constexpr int kCount = RealLanes<Entry> ? 4 : 2;
    int first = rows.begin;
    for (; first + kCount <= rows.end; first += kCount)
      subtract<kCount, kDepth>(step, first, columns);
    for (; first < rows.end; ++first) subtract<1, kDepth>(step, first, columns);
  }

  template <int kCount, int kSteps>
  RUSHLIGHT_INLINE void subtract(int step, int first, Range columns) const {
    const std::ptrdiff_t pitch = pitch_;
    const Entry* sources = row(step);
    Entry* targets = row(first);
    Entry opposites[kCount * kSteps];
#pragma GCC unroll 16
    for (int i = 0; i < kCount * kSteps; ++i) {
      opposites[i] = -targets[i / kSteps * pitch + step + i % kSteps];
    }
    for (int j = columns.begin; j < columns.end; ++j) {
      Entry sums[kCount];
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) sums[i] = targets[i * pitch + j];
#pragma GCC unroll 4
      for (int s = 0; s < kSteps; ++s) {
        Entry source = sources[s * pitch + j];
#pragma GCC unroll 4
        for (int i = 0; i < kCount; ++i) {
          sums[i] = multiply_add(opposites[i * kSteps + s], source, sums[i]);
        }
      }
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) targets[i * pitch + j] = sums[i];
    }
  }

  Entry* entries_;
  Index* chosen_;
  int rows_;
  int steps_;
  int width_;
  int pitch_;
};

}  // namespace rushlight::math
