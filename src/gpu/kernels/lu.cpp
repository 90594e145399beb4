#include "gpu/kernels/lu.h"

#include <algorithm>

#include "gpu/kernels/failures.h"
#include "gpu/kernels/fault_reporter.h"
#include "gpu/kernels/lu_parts.h"
#include "gpu/kernels/teams.h"

namespace rushlight::gpu {
namespace {

template <class T>
struct MultiplyPivots {
  static constexpr Team kTeam = {.size = 32, .group_size = 64};

  struct Arguments {
    DeterminantArgument<T> determinants;
    MatricesArgument<const T> factors;
    MatricesArgument<const std::int32_t> pivots;
    Argument<std::uint32_t> batch;
    Argument<std::uint32_t> n;
  };

  static int group_size() { return kTeam.group_size; }

  void trace(const Arguments& arguments) const {
    const U32 member = smaller(kTeam.index(), arguments.batch() - 1);
    RunningDeterminant<Traced<T>> own;
    loop(kTeam.rank(), arguments.n(), kTeam.size, [&](U32 step) {
      own.take_pivot(arguments.factors.load(member, step, step),
                     cast<std::uint32_t>(arguments.pivots.load(member, step, 0)) != step + 1);
    });
    auto product = own.get();
    for (int mask = 1; mask < kTeam.size; mask *= 2) {
      product = product * decltype(product){shuffle_xor(product.fraction, mask, kTeam.size),
                                            shuffle_xor(product.exponent, mask, kTeam.size)};
    }
    when((kTeam.rank() == 0) & (kTeam.index() == member),
         [&] { arguments.determinants.store(member, product); });
  }
};

/// Each thread follows one row through the exchanges.
struct OrderRows {
  static constexpr int kLoadsInFlight = 16;

  struct Arguments {
    Argument<std::int64_t*> order;
    MatricesArgument<const std::int32_t> pivots;
    Argument<std::uint32_t> count;
    Divisor rows;
    Argument<std::uint32_t> steps;
    Argument<std::uint32_t> forwards;
    FaultReporter faults;
  };

  static int group_size() { return 128; }

  void trace(const Arguments& arguments) const {
    return_if(global_index() >= arguments.count());
    const Divisor::Result start = arguments.rows.divide(global_index());
    const U32 steps = arguments.steps();
    const auto pivot_at = [&](U32 step) { return arguments.pivots.load(start.quotient, step, 0); };
    const auto is_row = [&](I32 pivot) {
      return cast<std::uint32_t>(pivot) - 1 < arguments.rows();
    };
    when(start.remainder < steps, [&] {
      const I32 pivot = pivot_at(start.remainder);
      arguments.faults.report_if(!is_row(pivot), cast<std::int64_t>(pivot),
                                 cast<std::int64_t>(arguments.rows()));
    });

    Variable<U32> row(start.remainder);
    loop(0, steps, kLoadsInFlight, [&](U32 first) {
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const U32 turn = smaller(first + i, steps - 1);
        const U32 step = select(arguments.forwards() != 0, turn, steps - 1 - turn);
        const I32 pivot = pivot_at(step);
        const U32 other =
            select(is_row(pivot) & (first + i < steps), cast<std::uint32_t>(pivot) - 1, step);
        row = select(row.get() == step, other, select(row.get() == other, step, row));
      }
    });
    arguments.order().store(global_index(), cast<std::int64_t>(row.get()));
  }
};

LuPlan with_right_sides(LuPlan plan, std::int64_t begin, std::int64_t end) {
  plan.x = section(plan.x, kColumnDim, begin, end);
  plan.b = section(plan.b, kColumnDim, begin, end);
  return plan;
}

void queue(GpuBackend& backend, const LuPlan& plan, std::byte* signal) {
  const std::int64_t batch = plan.batch();
  const std::int64_t k = plan.right_sides();
  if (batch * (k + 1) >= kIndexLimit) {
    queue(backend, batch > 1 ? plan.members(0, batch / 2) : with_right_sides(plan, 0, k / 2),
          signal);
    queue(backend, batch > 1 ? plan.members(batch / 2, batch) : with_right_sides(plan, k / 2, k),
          signal);
  } else if (lu_suits_threads(plan)) {
    eliminate_in_threads(backend, plan, signal);
  } else if (lu_suits_teams(plan, backend.limits())) {
    eliminate_in_teams(backend, plan, signal);
  } else {
    eliminate_in_blocks(backend, plan, signal);
  }
}

}  // namespace

bool factor_lu(GpuBackend& backend, const LuPlan& plan) {
  return watch_for_failures(backend, plan.checked,
                            [&](std::byte* signal) { queue(backend, plan, signal); });
}

void multiply_pivots(GpuBackend& backend, const LuPlan& plan, const Tensor& factors,
                     const Tensor& pivots) {
  visit_matrix_dtype(factors.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(MultiplyPivots<T>(),
                   {divide_up(plan.batch(), MultiplyPivots<T>::kTeam.per_group())},
                   {plan, factors, pivots, plan.batch(), plan.rows()});
  });
}

void order_rows(GpuBackend& backend, const RowOrder& plan) {
  const std::int64_t batch = plan.order.size(0);
  const std::int64_t rows = plan.order.size(1);
  const std::int64_t members_per_launch = kIndexLimit / rows;
  for (std::int64_t first = 0; first < batch; first += members_per_launch) {
    const std::int64_t end = std::min(first + members_per_launch, batch);
    const std::int64_t count = (end - first) * rows;
    backend.launch(OrderRows(), {divide_up(count, OrderRows::group_size())},
                   {.order = section(plan.order, 0, first, end).data_ptr(),
                    .pivots = section(plan.pivots, 0, first, end),
                    .count = count,
                    .rows = rows,
                    .steps = plan.pivots.size(1),
                    .forwards = plan.inverse,
                    .faults = {backend, plan.complain}});
  }
}

}  // namespace rushlight::gpu
