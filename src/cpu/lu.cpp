#include "cpu/lu.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cpu/lane_batch.h"
#include "cpu/small_lu.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// Rows that lie an odd number of entries apart do not compete for the same sets of the cache.
std::int64_t pitch_for(const LuPlan& plan) { return (plan.columns() + plan.right_sides()) | 1; }

bool factor_in_lanes(const LuPlan& plan, const LaneKernel<SmallElimination>& kernel) {
  const auto integers = [](const Tensor& tensor) {
    return tensor.defined() ? tensor.data_ptr<std::int32_t>() : nullptr;
  };
  const SmallElimination work{.goal = plan.goal,
                              .a = matrices_of(plan.a),
                              .info = integers(plan.info),
                              .factors = matrices_of(plan.factors),
                              .pivots = integers(plan.pivots),
                              .pivoting = plan.pivoting,
                              .x = matrices_of(plan.x),
                              .b = matrices_of(plan.b),
                              .determinant = matrices_of(plan.determinant),
                              .logarithm = matrices_of(plan.logarithm),
                              .pitch = static_cast<int>(pitch_for(plan))};
  return run_in_lanes(
      kernel, work, plan.batch(), plan.a.dtype(),
      {.scratch_entries = plan.rows() * work.pitch + plan.steps(),
       .multiplications = plan.rows() * plan.columns() * (plan.steps() / 3 + plan.right_sides())});
}

/// With every lane in use, lanes are about 192 / (n + k) times as fast as the BLAS for each member,
/// until a hundred right-hand sides level that off. Larger systems outgrow the cache.
bool suits_lanes(const LuPlan& plan, int lanes) {
  constexpr std::int64_t kMaxScratchBytes = 1100 << 10;
  const std::int64_t n = std::max(plan.rows(), plan.columns());
  const std::int64_t k = plan.right_sides();
  if (n + k <= 20) return true;
  if (pitch_for(plan) > kMaxScratchBytes / lanes / plan.a.element_size() / plan.rows())
    return false;
  const std::int64_t filled_lanes = std::min<std::int64_t>(plan.batch(), lanes);
  return 192 * filled_lanes >= (n + std::min<std::int64_t>(k, 100)) * lanes;
}

}  // namespace

bool factor_lu(const LuPlan& plan) {
  const auto kernel = RUSHLIGHT_CHOSEN(small_lu_kernel)(plan.a.dtype());
  return suits_lanes(plan, kernel.lanes) ? factor_in_lanes(plan, kernel)
                                         : factor_lu_with_blas(plan);
}

void order_rows(const RowOrder& plan) {
  constexpr std::int64_t kRowsPerGrain = 10000;
  const std::int64_t rows = plan.order.size(1);
  const std::int64_t steps = plan.pivots.size(1);
  const auto* all_pivots = plan.pivots.data_ptr<std::int32_t>();
  auto* orders = plan.order.data_ptr<std::int64_t>();
  const auto order_member = [&](const std::int32_t* pivots, std::int64_t* order) {
    std::iota(order, order + rows, std::int64_t{0});
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t step = plan.inverse ? steps - 1 - i : i;
      const std::int64_t pivot = pivots[step];
      if (pivot < 1 || pivot > rows) return plan.complain({.value = pivot, .limit = rows});
      std::swap(order[step], order[pivot - 1]);
    }
  };
  parallel_for(plan.order.size(0), kRowsPerGrain / rows + 1,
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t member = begin; member < end; ++member) {
                   order_member(all_pivots + member * steps, orders + member * rows);
                 }
               });
}

}  // namespace rushlight::cpu
