#include <algorithm>
#include <atomic>
#include <complex>
#include <limits>
#include <utility>

#include "cpu/blas.h"
#include "cpu/lane_batch.h"
#include "cpu/lu.h"
#include "cpu/small_lu.h"

namespace rushlight::cpu {
namespace {

constexpr std::int64_t kLargestInt = std::numeric_limits<int>::max();

template <class T>
auto merit_of(T x) {
  return std::abs(std::real(x)) + std::abs(std::imag(x));
}

/// Recursive LU (Toledo, "Locality of reference in LU decomposition with partial pivoting", 1997)
/// of a matrix that is dense by columns. It serves where LAPACK does not: without pivoting, and
/// with pivots whose reciprocals overflow.
template <class T>
struct RecursiveLu {
  T* a;
  int rows;
  int columns;
  int* pivots;
  bool pivoting;

  /// Returns LAPACK's info.
  int factor() const {
    const int steps = std::min(rows, columns);
    factor_columns(0, steps);
    solve_lower(0, steps, steps, columns);
    for (int step = 0; step < steps; ++step) {
      if (at(step, step) == T(0)) return step + 1;
    }
    return 0;
  }

 private:
  T& at(std::int64_t row, std::int64_t column) const { return a[row + column * rows]; }

  void factor_columns(int begin, int end) const {
    if (end - begin == 1) return factor_column(begin);
    const int middle = begin + (end - begin) / 2;
    factor_columns(begin, middle);
    solve_lower(begin, middle, middle, end);
    subtract(begin, middle, rows, middle, end);
    factor_columns(middle, end);
  }

  void factor_column(int step) const {
    int chosen = step;
    for (int i = step + 1; pivoting && i < rows; ++i) {
      if (merit_of(at(i, step)) > merit_of(at(chosen, step))) chosen = i;
    }
    pivots[step] = chosen + 1;
    for (int j = 0; chosen != step && j < columns; ++j) std::swap(at(step, j), at(chosen, j));
    const T pivot = at(step, step);
    for (int i = step + 1; i < rows; ++i) {
      if (pivot != T(0) || at(i, step) != T(0)) at(i, step) /= pivot;
    }
  }

  /// Applies the steps from `begin` up to `end` to their own rows, in these columns.
  void solve_lower(int begin, int end, int first_column, int end_column) const {
    if (end - begin == 1 || first_column == end_column) return;
    const int middle = begin + (end - begin) / 2;
    solve_lower(begin, middle, first_column, end_column);
    subtract(begin, middle, end, first_column, end_column);
    solve_lower(middle, end, first_column, end_column);
  }

  /// Applies them to the rows from `end` up to `end_row`.
  void subtract(int begin, int end, int end_row, int first_column, int end_column) const {
    const int m = end_row - end;
    const int n = end_column - first_column;
    const int k = end - begin;
    const T one = 1;
    const T minus_one = -1;
    blas<T>().gemm("N", "N", &m, &n, &k, &minus_one, &at(end, begin), &rows,
                   &at(begin, first_column), &rows, &one, &at(end, first_column), &rows, 1, 1);
  }
};

/// A few members, whose factors and right-hand sides are dense by columns.
template <class T>
class LapackLu {
 public:
  explicit LapackLu(const LuPlan& plan)
      : plan_(plan),
        m_(static_cast<int>(plan.rows())),
        n_(static_cast<int>(plan.columns())),
        factors_(plan.factors.defined() ? plan.factors : column_major_copy(plan.a)),
        pivots_(plan.pivots.defined() ? plan.pivots
                                      : allocate_tensor({plan.batch(), n_}, kInt, kCPU)) {
    if (plan.factors.defined()) copy_elements(factors_, plan.a);
  }

  bool factor() const {
    bool singular = false;
    for (std::int64_t member = 0; member < plan_.batch(); ++member) {
      const int info = factor(member);
      if (plan_.info.defined()) plan_.info.data_ptr<std::int32_t>()[member] = info;
      singular |= info != 0;
    }
    return singular;
  }

  void solve() const {
    const bool in_place = plan_.goal == LuGoal::Inverse;
    const Tensor sides = in_place ? plan_.x : column_major_copy(plan_.b);
    if (in_place) plan_.copy_right_sides(sides);
    const std::int64_t k = plan_.right_sides();
    for (std::int64_t member = 0; member < plan_.batch(); ++member) {
      for (std::int64_t first = 0; first < k; first += kLargestInt) {
        const auto count = static_cast<int>(std::min(kLargestInt, k - first));
        int bad_argument = 0;
        blas<T>().getrs("N", &n_, &count, factors(member), &n_, pivots(member),
                        sides.data_ptr<T>() + (member * k + first) * n_, &n_, &bad_argument, 1);
      }
    }
    if (!in_place) copy_elements(plan_.x, sides);
  }

  void multiply_pivots() const {
    for (std::int64_t member = 0; member < plan_.batch(); ++member) {
      for (int step = 0; step < n_; ++step) {
        if (pivots(member)[step] != step + 1) diagonal(member, step) = -diagonal(member, step);
      }
    }
    const Tensor diagonals =
        restride(factors_, {plan_.batch(), n_}, {factors_.stride(kBatchDim), n_ + 1}, 0);
    run_in_lanes(
        RUSHLIGHT_CHOSEN(pivot_product_kernel)(diagonals.dtype()),
        {matrices_of(diagonals), matrices_of(plan_.determinant), matrices_of(plan_.logarithm)},
        plan_.batch(), diagonals.dtype(), {.scratch_entries = n_, .multiplications = n_});
  }

 private:
  T* factors(std::int64_t member) const { return factors_.data_ptr<T>() + member * m_ * n_; }
  int* pivots(std::int64_t member) const {
    return pivots_.data_ptr<int>() + member * std::min(m_, n_);
  }
  T& diagonal(std::int64_t member, std::int64_t step) const {
    return factors(member)[step * m_ + step];
  }

  int factor(std::int64_t member) const {
    if (plan_.pivoting) {
      int info = 0;
      blas<T>().getrf(&m_, &n_, factors(member), &m_, pivots(member), &info);
      if (has_normal_pivots(factors(member))) return info;
      copy_elements(section(factors_, kBatchDim, member, member + 1),
                    section(plan_.a, kBatchDim, member, member + 1));
    }
    return RecursiveLu<T>{factors(member), m_, n_, pivots(member), plan_.pivoting}.factor();
  }

  /// OpenBLAS multiplies by a pivot's reciprocal, and some releases pass over one that is NaN.
  bool has_normal_pivots(const T* factors) const {
    for (std::int64_t step = 0; step < std::min(m_, n_); ++step) {
      const auto merit = merit_of(factors[step * m_ + step]);
      using Limits = std::numeric_limits<decltype(merit)>;
      if (merit != 0 && !(merit >= Limits::min() && merit <= 1 / Limits::min())) return false;
    }
    return true;
  }

  const LuPlan& plan_;
  int m_;
  int n_;
  Tensor factors_;
  Tensor pivots_;
};

bool factor_members(const LuPlan& plan) {
  return visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    const LapackLu<T> lu(plan);
    const bool singular = lu.factor();
    if (plan.x.defined()) lu.solve();
    if (plan.determinant.defined()) lu.multiply_pivots();
    return singular;
  });
}

}  // namespace

bool factor_lu_with_lapack(const LuPlan& plan) {
  // LAPACK works on copies, which are made a few at a time so that they stay in the cache.
  constexpr std::int64_t kCopiedBytes = 128 << 10;
  const std::int64_t width = plan.columns() + plan.right_sides();
  const std::int64_t step = kCopiedBytes / plan.a.element_size() / plan.rows() / width + 1;
  std::atomic<bool> singular = false;
  for_blas_ranges(plan.batch(), static_cast<double>(multiplications_in(plan)),
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t first = begin; first < end; first += step) {
                      if (factor_members(plan.members(first, std::min(first + step, end)))) {
                        singular = true;
                      }
                    }
                  });
  return singular;
}

}  // namespace rushlight::cpu
