#include <algorithm>
#include <atomic>
#include <limits>

#include "cpu/blas.h"
#include "cpu/blocked_lu.h"
#include "cpu/lane_batch.h"
#include "cpu/lu.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// For a caller that may already use the BLAS.
void run_in_turn(std::int64_t count, FunctionRef<void(std::int64_t)> task) {
  for (std::int64_t i = 0; i < count; ++i) task(i);
}

void run_in_pool(std::int64_t count, FunctionRef<void(std::int64_t)> task) {
  constexpr double kWorthAThread = 1e9;
  std::atomic<std::int64_t> next = 0;
  const auto work = [&](std::int64_t, std::int64_t) {
    for (std::int64_t i = next++; i < count; i = next++) task(i);
  };
  // Either way the BLAS keeps to the threads that call it.
  for_blas_ranges(count > 1 ? thread_count() : 1, count > 1 ? kWorthAThread : 0, work);
}

/// A few members, whose factors and right-hand sides are dense by columns.
template <class T>
class Members {
 public:
  Members(const LuPlan& plan, TaskRunner run)
      : plan_(plan),
        run_(run),
        factors_(plan.factors.defined() ? plan.factors : column_major_copy(plan.a)),
        pivots_(plan.pivots.defined() ? plan.pivots
                                      : allocate_tensor({plan.batch(), plan.steps()}, kInt, kCPU)) {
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
    const Tensor sides = column_major_copy(plan_.b);
    for (std::int64_t member = 0; member < plan_.batch(); ++member) {
      lu_of(member).solve(start_of(sides, member), plan_.right_sides());
    }
    copy_elements(plan_.x, sides);
  }

  void invert() const {
    for (std::int64_t member = 0; member < plan_.batch(); ++member) {
      lu_of(member).invert(start_of(plan_.x, member));
    }
  }

  void multiply_pivots() const {
    const std::int64_t n = plan_.rows();
    for (std::int64_t member = 0; member < plan_.batch(); ++member) {
      const BlockedLu<T> lu = lu_of(member);
      const int* pivots = pivots_of(member);
      for (int step = 0; step < n; ++step) {
        if (pivots[step] != step + 1) lu.at(step, step) = -lu.at(step, step);
      }
    }
    const Tensor diagonals = restride(factors_, {plan_.batch(), n}, {n * n, n + 1}, 0);
    run_in_lanes(
        RUSHLIGHT_CHOSEN(pivot_product_kernel)(diagonals.dtype()),
        {matrices_of(diagonals), matrices_of(plan_.determinant), matrices_of(plan_.logarithm)},
        plan_.batch(), diagonals.dtype(), {.scratch_entries = n, .multiplications = n});
  }

 private:
  static T* start_of(const Tensor& matrices, std::int64_t member) {
    return matrices.data_ptr<T>() + member * matrices.stride(kBatchDim);
  }
  int* pivots_of(std::int64_t member) const {
    return pivots_.data_ptr<int>() + member * plan_.steps();
  }
  BlockedLu<T> lu_of(std::int64_t member) const {
    return {start_of(factors_, member), static_cast<int>(plan_.rows()),
            static_cast<int>(plan_.columns()), pivots_of(member), run_};
  }

  /// Returns the member's info.
  int factor(std::int64_t member) const {
    const BlockedLu<T> lu = lu_of(member);
    const std::int64_t steps = plan_.steps();
    lu.factor(plan_.pivoting ? Leaves::Lapack : Leaves::WithoutPivoting);
    if (plan_.pivoting && !has_normal_pivots(lu, steps)) {
      copy_elements(section(factors_, kBatchDim, member, member + 1),
                    section(plan_.a, kBatchDim, member, member + 1));
      lu.factor(Leaves::Dividing);
    }
    for (int step = 0; step < steps; ++step) {
      if (lu.at(step, step) == T(0)) return step + 1;
    }
    return 0;
  }

  /// OpenBLAS multiplies by a pivot's reciprocal, which may be out of range.
  static bool has_normal_pivots(const BlockedLu<T>& lu, std::int64_t steps) {
    using Limits = std::numeric_limits<decltype(merit_of(T()))>;
    for (std::int64_t step = 0; step < steps; ++step) {
      const auto merit = merit_of(lu.at(step, step));
      if (merit != 0 && !(merit >= Limits::min() && merit <= 1 / Limits::min())) return false;
    }
    return true;
  }

  const LuPlan& plan_;
  TaskRunner run_;
  Tensor factors_;
  Tensor pivots_;
};

bool factor_members(const LuPlan& plan, TaskRunner run) {
  return visit_matrix_dtype(plan.a.dtype(), [&]<class T>(std::type_identity<T>) {
    const Members<T> members(plan, run);
    const bool singular = members.factor();
    if (plan.goal == LuGoal::Solution) members.solve();
    if (plan.goal == LuGoal::Inverse) members.invert();
    if (plan.goal == LuGoal::Determinant) members.multiply_pivots();
    return singular;
  });
}

}  // namespace

bool factor_lu_with_blas(const LuPlan& plan) {
  // Copies are made a few at a time, so that they stay in the cache.
  constexpr std::int64_t kCopiedBytes = 128 << 10;
  // One member keeps about one thread busy for each so many columns.
  constexpr std::int64_t kColumnsPerThread = 256;
  const std::int64_t width = plan.columns() + plan.right_sides();
  const std::int64_t step = kCopiedBytes / plan.a.element_size() / plan.rows() / width + 1;
  std::atomic<bool> singular = false;
  const auto factor_range = [&](std::int64_t begin, std::int64_t end, TaskRunner run) {
    for (std::int64_t first = begin; first < end; first += step) {
      if (factor_members(plan.members(first, std::min(first + step, end)), run)) singular = true;
    }
  };
  const std::int64_t batch = plan.batch();
  if (batch == 1 || batch < std::min<std::int64_t>(thread_count(), width / kColumnsPerThread)) {
    factor_range(0, batch, run_in_pool);
    return singular;
  }
  const std::int64_t parts = std::min<std::int64_t>(batch, 4 * thread_count());
  run_in_pool(parts, [&](std::int64_t part) {
    factor_range(batch * part / parts, batch * (part + 1) / parts, run_in_turn);
  });
  return singular;
}

}  // namespace rushlight::cpu
