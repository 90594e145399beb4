#pragma once

// LU of one matrix that is dense by columns, on the BLAS. OpenBLAS's own spends most of its time in
// triangular solves, which here are matrix products down to the size of `SmallTriangle`.

#include <algorithm>
#include <complex>
#include <cstdint>
#include <utility>

#include "core/function_ref.h"
#include "cpu/blas.h"
#include "cpu/small_lu.h"

namespace rushlight::cpu {

/// Calls a function on each number below a count, starting with the lowest. The calls may overlap
/// in time, and each may use the BLAS.
using TaskRunner = void (*)(std::int64_t count, FunctionRef<void(std::int64_t)> task);

/// What factors the narrowest panels.
enum class Leaves : std::uint8_t { Lapack, Dividing, WithoutPivoting };

/// LAPACK's measure of a pivot.
template <class T>
auto merit_of(T x) {
  return std::abs(std::real(x)) + std::abs(std::imag(x));
}

/// Each task has a band of columns. Within a band the factorisation is recursive (Toledo, "Locality
/// of reference in LU decomposition with partial pivoting", 1997).
template <class T>
class BlockedLu {
 public:
  BlockedLu(T* a, int rows, int columns, int* pivots, TaskRunner run)
      : a_(a),
        rows_(rows),
        columns_(columns),
        steps_(std::min(rows, columns)),
        pivots_(pivots),
        run_(run),
        substitute_(RUSHLIGHT_CHOSEN(small_triangle_kernel)(dtype_of<T>)) {}

  T& at(std::int64_t row, std::int64_t column) const { return a_[row + column * rows_]; }

  /// The next band is factored as soon as it is up to date, while other tasks update the rest.
  void factor(Leaves leaves) const {
    run_(1, [&](std::int64_t) { factor_columns(band(0, steps_), leaves); });
    for (Range panel = band(0, steps_); panel.size() > 0; panel = band(panel.end, steps_)) {
      run_(bands_in(columns_ - panel.end), [&](std::int64_t task) {
        apply(panel, band(panel.end + task * kBand, columns_));
        if (task == 0 && panel.end < steps_) factor_columns(band(panel.end, steps_), leaves);
      });
    }
    run_(bands_in(steps_) - 1, [&](std::int64_t task) {
      const Range lower = band(task * kBand, steps_);
      exchange({lower.end, steps_}, sides_in(lower));
    });
  }

  /// After `factor` of a square matrix, replaces `count` columns by their solutions.
  void solve(T* b, std::int64_t count) const {
    run_(bands_in(count), [&](std::int64_t task) {
      const Sides sides = {b + task * kBand * rows_, band(0, count - task * kBand).size()};
      if (sides.count == 1) {
        int bad_argument = 0;
        blas<T>().getrs("N", &rows_, &sides.count, a_, &rows_, pivots_, sides.data, &rows_,
                        &bad_argument, 1);
        return;
      }
      exchange({0, rows_}, sides);
      substitute({0, rows_}, sides, /*upper=*/false);
      substitute({0, rows_}, sides, /*upper=*/true);
    });
  }

  /// The exchanges come last, so that the zeros above the identity's diagonal cost nothing.
  void invert(T* x) const {
    const auto column = [&](std::int64_t j) { return x + j * rows_; };
    run_(bands_in(rows_), [&](std::int64_t task) {
      const Range own = band(task * kBand, rows_);
      std::fill(column(own.begin), column(own.end), T(0));
      for (int j = own.begin; j < own.end; ++j) column(j)[j] = 1;
      substitute({own.begin, rows_}, {column(own.begin), own.size()}, /*upper=*/false);
      substitute({0, rows_}, {column(own.begin), own.size()}, /*upper=*/true);
    });
    run_(bands_in(rows_), [&](std::int64_t task) {
      const Range own = band(task * kBand, rows_);
      for (int step = rows_ - 1; step >= 0; --step) {
        if (pivots_[step] == step + 1) continue;
        std::swap_ranges(column(step) + own.begin, column(step) + own.end,
                         column(pivots_[step] - 1) + own.begin);
      }
    });
  }

 private:
  static constexpr std::int64_t kBand = 128;
  static constexpr int kLapackWidth = 16;

  struct Range {
    int begin;
    int end;

    int size() const { return end - begin; }
    /// The first part is a multiple of `unit`.
    int middle(int unit) const { return begin + (size() + unit - 1) / unit / 2 * unit; }
  };
  /// Whole columns, of this matrix or of another as tall.
  struct Sides {
    T* data;
    int count;
  };

  static std::int64_t bands_in(std::int64_t count) { return (count + kBand - 1) / kBand; }
  static Range band(std::int64_t begin, std::int64_t limit) {
    return {static_cast<int>(begin), static_cast<int>(std::min(begin + kBand, limit))};
  }
  Sides sides_in(Range columns) const { return {&at(0, columns.begin), columns.size()}; }

  /// Exchanges rows in these columns alone.
  void factor_columns(Range columns, Leaves leaves) const {
    const int width = leaves == Leaves::Lapack ? kLapackWidth : 1;
    if (columns.size() <= width) {
      return leaves == Leaves::Lapack ? call_lapack(columns) : divide_column(columns.begin, leaves);
    }
    const Range left = {columns.begin, columns.middle(width)};
    const Range right = {left.end, columns.end};
    factor_columns(left, leaves);
    apply(left, right);
    factor_columns(right, leaves);
    exchange(right, sides_in(left));
  }

  void call_lapack(Range columns) const {
    const int first = columns.begin;
    const int height = rows_ - first;
    const int width = columns.size();
    int info = 0;
    blas<T>().getrf(&height, &width, &at(first, first), &rows_, pivots_ + first, &info);
    for (int step = first; step < columns.end; ++step) pivots_[step] += first;
  }

  void divide_column(int step, Leaves leaves) const {
    int chosen = step;
    for (int i = step + 1; leaves != Leaves::WithoutPivoting && i < rows_; ++i) {
      if (merit_of(at(i, step)) > merit_of(at(chosen, step))) chosen = i;
    }
    pivots_[step] = chosen + 1;
    std::swap(at(step, step), at(chosen, step));
    const T pivot = at(step, step);
    for (int i = step + 1; i < rows_; ++i) {
      if (pivot != T(0) || at(i, step) != T(0)) at(i, step) /= pivot;
    }
  }

  /// Brings columns up to date with steps that have been taken.
  void apply(Range steps, Range columns) const {
    exchange(steps, sides_in(columns));
    substitute(steps, sides_in(columns), /*upper=*/false);
    subtract(steps, {steps.end, rows_}, sides_in(columns));
  }

  void exchange(Range steps, Sides sides) const {
    for (std::int64_t j = 0; j < sides.count; ++j) {
      T* column = sides.data + j * rows_;
      for (int i = steps.begin; i < steps.end; ++i) std::swap(column[i], column[pivots_[i] - 1]);
    }
  }

  /// Solves with the part of L or U that lies in these rows and columns.
  void substitute(Range steps, Sides sides, bool upper) const {
    if (steps.size() <= SmallTriangle::kMaxSize) {
      const Matrices columns{.data = reinterpret_cast<std::byte*>(sides.data + steps.begin),
                             .batch_stride = rows_,
                             .row_stride = 1,
                             .rows = steps.size(),
                             .columns = 1};
      substitute_.run({&at(steps.begin, steps.begin), columns, upper}, 0, sides.count, nullptr);
      return;
    }
    Range first = {steps.begin, steps.middle(SmallTriangle::kMaxSize)};
    Range second = {first.end, steps.end};
    if (upper) std::swap(first, second);
    substitute(first, sides, upper);
    subtract(first, second, sides);
    substitute(second, sides, upper);
  }

  /// Takes from `rows` of the sides what their `known` rows contribute.
  void subtract(Range known, Range rows, Sides sides) const {
    const int m = rows.size();
    const int k = known.size();
    const T one = 1;
    const T minus_one = -1;
    if (m == 0) return;
    blas<T>().gemm("N", "N", &m, &sides.count, &k, &minus_one, &at(rows.begin, known.begin), &rows_,
                   sides.data + known.begin, &rows_, &one, sides.data + rows.begin, &rows_, 1, 1);
  }

  T* a_;
  int rows_;
  int columns_;
  int steps_;
  int* pivots_;
  TaskRunner run_;
  LaneKernel<SmallTriangle> substitute_;
};

}  // namespace rushlight::cpu
