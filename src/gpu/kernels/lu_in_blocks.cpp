// Matrices of any size: right-looking blocked LU of [a | b], stored by columns. A team factors each
// panel of columns, and the rest of the work is mostly matrix products.

#include <algorithm>

#include "core/plans/triangular.h"
#include "gpu/kernels/lu.h"
#include "gpu/kernels/lu_panels.h"

namespace rushlight::gpu {
namespace {

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

class BlockedLu {
 public:
  BlockedLu(GpuBackend& backend, const LuPlan& plan, std::byte* signal)
      : backend_(backend),
        plan_(plan),
        signal_(signal),
        m_(plan.rows()),
        width_(plan.columns() + plan.right_sides()),
        system_(plan.factors.defined()
                    ? plan.factors
                    : transposed(workspace({plan.batch(), width_, m_}, plan.a.dtype()))),
        pivots_(plan.pivots.defined() ? plan.pivots : workspace({plan.batch(), m_}, kInt)),
        info_(plan.info.defined() ? plan.info : workspace(plan.batch(), kInt)) {}

  void run() const {
    const Tensor left = block({0, m_}, {0, plan_.columns()});
    const Tensor right = block({0, m_}, {plan_.columns(), width_});
    copy_elements(left, plan_.a);
    if (plan_.x.defined()) plan_.copy_right_sides(right);
    factor();
    if (plan_.x.defined()) {
      backend_.solve_triangular({.x = plan_.x, .a = left, .b = right, .upper = true});
    }
    if (plan_.determinant.defined()) multiply_pivots(backend_, plan_, left, pivots_);
  }

 private:
  Tensor workspace(IntArrayRef sizes, ScalarType dtype) const {
    return allocate_tensor(sizes, dtype, plan_.a.device());
  }

  Tensor block(Range rows, Range columns) const {
    return section(section(system_, kRowDim, rows.begin, rows.end), kColumnDim, columns.begin,
                   columns.end);
  }

  /// While the rest of the matrix is large, many panels share each pass over it.
  void factor() const {
    constexpr std::int64_t kStepsPerPass = 128;
    constexpr std::int64_t kSmallRestBytes = 8 << 20;
    const std::int64_t steps = plan_.steps();
    for (std::int64_t first = 0; first < steps; first += kStepsPerPass) {
      const std::int64_t rest = plan_.batch() * (m_ - first) * (width_ - first);
      if (steps - first <= kStepsPerPass || rest * system_.element_size() <= kSmallRestBytes) {
        return factor_panels({first, steps}, width_);
      }
      const Range pass = {first, first + kStepsPerPass};
      factor_panels(pass, pass.end);
      apply(pass, width_);
    }
  }

  /// Takes these steps, and applies them to the columns before `limit`.
  void factor_panels(Range steps, std::int64_t limit) const {
    const std::int64_t first_needed = plan_.goal == LuGoal::Factors ? 0 : steps.begin;
    for (Range panel = {steps.begin, steps.begin}; panel.begin < steps.end;
         panel.begin = panel.end) {
      const int widest = widest_lu_panel(system_, m_ - panel.begin, backend_.limits());
      panel.end = std::min(panel.begin + widest, steps.end);
      const Tensor columns = block({panel.begin, m_}, panel);
      factor_panel(backend_,
                   {columns, columns, pivots_, info_, panel.begin, plan_.pivoting, signal_});
      if (plan_.pivoting) {
        const bool lower_is_spent = plan_.goal != LuGoal::Factors && limit == width_;
        exchange_rows(backend_, system_, pivots_, panel.begin, panel.end - panel.begin,
                      lower_is_spent ? panel.begin : first_needed);
      }
      apply(panel, limit);
    }
  }

  /// Applies steps that have been taken to the columns from theirs up to `limit`.
  void apply(Range steps, std::int64_t limit) const {
    if (steps.end == limit) return;
    const Range columns = {steps.end, limit};
    const Tensor top = block(steps, columns);
    if (steps.end - steps.begin > 1) {
      backend_.solve_triangular(
          {.x = top, .a = block(steps, steps), .b = top, .unitriangular = true});
    }
    if (steps.end == m_) return;
    const Tensor rest = transposed(block({steps.end, m_}, columns));
    backend_.matrix_product({.out = rest,
                             .a = transposed(top),
                             .b = transposed(block({steps.end, m_}, steps)),
                             .bias = rest,
                             .alpha = -1,
                             .beta = 1});
  }

  GpuBackend& backend_;
  const LuPlan& plan_;
  std::byte* signal_;
  std::int64_t m_;
  std::int64_t width_;
  Tensor system_;
  Tensor pivots_;
  Tensor info_;
};

}  // namespace

void eliminate_in_blocks(GpuBackend& backend, const LuPlan& plan, std::byte* signal) {
  constexpr std::int64_t kMaxWorkspaceBytes = 256 << 20;
  const std::int64_t member_bytes =
      plan.rows() * (plan.columns() + plan.right_sides()) * plan.a.element_size();
  const std::int64_t passes = divide_up(plan.batch(), kMaxWorkspaceBytes / member_bytes + 1);
  const std::int64_t members = divide_up(plan.batch(), passes);
  for (std::int64_t first = 0; first < plan.batch(); first += members) {
    const LuPlan part = plan.members(first, std::min(first + members, plan.batch()));
    BlockedLu(backend, part, signal).run();
  }
}

}  // namespace rushlight::gpu
