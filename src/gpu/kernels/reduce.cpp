// Plans the passes of a reduction. Only sizes and strides decide its tree.

#include "gpu/kernels/reduce.h"

#include <algorithm>
#include <bit>

#include "core/tensors.h"
#include "gpu/kernels/reduce_kernel.h"

namespace rushlight::gpu {
namespace {

using Dim = ReducePlan::Dim;
using Dims = SmallVector<Dim, kInlineRank>;

constexpr std::int64_t kLongestRun = 4;
/// A thread's steps are the only part of the tree that is a chain, so these bound the error. Fewer
/// steps are taken if that brings the groups nearer to a count that fills a large GPU.
constexpr std::int64_t kMostSteps = 16;
constexpr std::int64_t kFewestSteps = 4;
constexpr std::int64_t kEnoughGroups = 4096;
/// Threads side by side that use all of the cache lines they read.
constexpr std::int64_t kNeighbours = 32;

std::int64_t count_of(const Dims& dims) {
  std::int64_t count = 1;
  for (const Dim& dim : dims) count *= dim.size;
  return count;
}

std::int64_t power_of_two_above(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

std::uint32_t exponent_of(std::int64_t power_of_two) {
  return std::countr_zero(static_cast<std::uint64_t>(power_of_two));
}

/// Whether the input is densest along a kept dimension.
bool is_dense_along_kept(const ReducePlan& plan) {
  if (plan.kept.empty() || plan.reduced.empty()) return plan.reduced.empty();
  const std::int64_t kept = plan.kept[0].input_stride;
  const std::int64_t reduced = plan.reduced[0].input_stride;
  return kept != 0 && (kept < reduced || reduced == 0);
}

/// The length of the runs along the first of `dense`, which is one of the plan's lists.
std::int64_t run_length(const ReducePlan& plan, const Dims& dense) {
  const std::int64_t length = std::min(kLongestRun, kVectorBytes / element_size(plan.input.dtype));
  if (dense.empty() || dense[0].input_stride != 1) return 1;
  const bool may_end_early = &dense == &plan.reduced && dense.size() == 1;
  if (!may_end_early && dense[0].size % length != 0) return 1;
  for (const Dims* dims : {&plan.kept, &plan.reduced}) {
    for (const Dim& dim : *dims) {
      if (&dim != dense.data() && dim.input_stride % length != 0) return 1;
    }
  }
  return length;
}

std::int64_t count_runs(const Dims& dims, std::int64_t run) {
  return ceil_div(count_of(dims), run);
}

void bind_space(ReduceKernel::Space& space, const Dims& dims, std::int64_t run) {
  space.runs = static_cast<std::uint32_t>(count_runs(dims, run));
  for (std::size_t i = 0; i < kernel_rank(dims.size()); ++i) {
    const Dim dim = i < dims.size() ? dims[i] : Dim{1, 0, 0};
    if (i == 0) space.length = static_cast<std::uint32_t>(dim.size);
    space.extents.sizes[i] =
        static_cast<std::uint32_t>(i == 0 ? ceil_div(dim.size, run) : dim.size);
    space.input_strides.steps[i] = dim.input_stride;
  }
}

/// Several partial results for each output of a plan, in a workspace.
class Partials {
 public:
  Partials(GpuBackend& backend, const ReducePlan& plan, std::int64_t parts)
      : outputs_(count_of(plan.kept)),
        workspace_(allocate_tensor({parts, outputs_}, plan.compute, backend.device())),
        filling_(plan),
        finishing_(plan) {
    filling_.output = finishing_.input = elements_of(workspace_);
    finishing_.reduced = {{parts, outputs_, 0}};
    std::int64_t stride = 1;
    for (std::size_t i = 0; i < plan.kept.size(); ++i) {
      filling_.kept[i].output_stride = finishing_.kept[i].input_stride = stride;
      stride *= plan.kept[i].size;
    }
  }

  /// The plan, with the first part as its output.
  const ReducePlan& filling() const { return filling_; }
  std::int64_t part_stride() const { return outputs_; }
  /// Reduces the parts into the real output.
  const ReducePlan& finishing() const { return finishing_; }

 private:
  std::int64_t outputs_;
  Tensor workspace_;
  ReducePlan filling_;
  ReducePlan finishing_;
};

/// How the first pass over a plan divides its work.
class Pass {
 public:
  Pass(GpuBackend& backend, Reduction reduction, const ReducePlan& plan)
      : backend_(backend), dense_along_kept_(is_dense_along_kept(plan)) {
    const std::int64_t run = run_length(plan, dense_along_kept_ ? plan.kept : plan.reduced);
    kernel_.reducer = {reduction, plan.compute};
    kernel_.threads = static_cast<std::uint16_t>(wide_group_size(backend.limits()));
    kernel_.input = encoding_of(plan.input);
    kernel_.kept_rank = kernel_rank(plan.kept.size());
    kernel_.reduced_rank = kernel_rank(plan.reduced.size());
    (dense_along_kept_ ? kernel_.kept_run : kernel_.reduced_run) = static_cast<std::uint8_t>(run);
    kernel_.loads_per_step = run == 1 ? 8 : 4;
    kernel_.aligned = aligned_for_run(plan.input, run);
    divide(count_runs(plan.kept, kernel_.kept_run), count_runs(plan.reduced, kernel_.reduced_run));
  }

  std::int64_t parts() const { return groups_.y; }

  /// `plan` may differ from the one given before in its output.
  void launch(const ReducePlan& plan, std::int64_t part_stride) {
    kernel_.output = plan.output.dtype;
    ReduceKernel::Arguments arguments;
    arguments.input = plan.input.data;
    arguments.output = plan.output.data;
    bind_space(arguments.kept, plan.kept, kernel_.kept_run);
    bind_space(arguments.reduced, plan.reduced, kernel_.reduced_run);
    for (std::size_t i = 0; i < kernel_.kept_rank; ++i) {
      arguments.output_strides.steps[i] = i < plan.kept.size() ? plan.kept[i].output_stride : 0;
    }
    arguments.part_stride = part_stride;
    arguments.runs_per_part = static_cast<std::uint32_t>(runs_per_part_);
    arguments.member_bits = exponent_of(crew_size_);
    arguments.member_shift = dense_along_kept_ ? exponent_of(kernel_.threads / crew_size_) : 0;
    backend_.launch(kernel_, groups_, arguments);
  }

 private:
  void divide(std::int64_t kept_runs, std::int64_t reduced_runs) {
    const std::int64_t fewest_crews =
        dense_along_kept_ ? std::min(kNeighbours, power_of_two_above(kept_runs)) : 1;
    // Two steps for each member pay for the tree that follows.
    const std::int64_t members = ceil_div(reduced_runs, std::int64_t{2} * kernel_.loads_per_step);
    crew_size_ = std::min(power_of_two_above(members), kernel_.threads / fewest_crews);
    groups_.x = ceil_div(kept_runs, kernel_.threads / crew_size_);

    const std::int64_t runs_per_step = crew_size_ * kernel_.loads_per_step;
    const std::int64_t all_steps = groups_.x * ceil_div(reduced_runs, runs_per_step);
    runs_per_part_ =
        runs_per_step * std::clamp(all_steps / kEnoughGroups, kFewestSteps, kMostSteps);
    groups_.y = ceil_div(reduced_runs, runs_per_part_);
  }

  GpuBackend& backend_;
  bool dense_along_kept_;
  ReduceKernel kernel_ = {};
  Groups groups_;
  std::int64_t crew_size_ = 1;
  std::int64_t runs_per_part_ = 1;
};

/// Calls `visit` with each half of the plan, cut along the last dimension of one of its lists.
void for_each_half(const ReducePlan& plan, Dims ReducePlan::* list,
                   FunctionRef<void(const ReducePlan&)> visit) {
  const Dim whole = (plan.*list).back();
  const std::int64_t first = first_half(whole.size);
  ReducePlan half = plan;
  for (const std::int64_t size : {first, whole.size - first}) {
    half.*list = plan.*list;
    (half.*list).back().size = size;
    if (size == 1) (half.*list).pop_back();
    visit(half);
    half.input.data += size * whole.input_stride * element_size(plan.input.dtype);
    half.output.data += size * whole.output_stride * element_size(plan.output.dtype);
  }
}

void reduce_in_halves(GpuBackend& backend, Reduction reduction, const ReducePlan& plan) {
  const Partials partials(backend, plan, 2);
  std::int64_t part = 0;
  for_each_half(partials.filling(), &ReducePlan::reduced, [&](ReducePlan half) {
    half.output.data += part++ * partials.part_stride() * element_size(plan.compute);
    reduce(backend, reduction, half);
  });
  reduce(backend, reduction, partials.finishing());
}

}  // namespace

void reduce(GpuBackend& backend, Reduction reduction, const ReducePlan& plan) {
  if (count_of(plan.kept) > kIndexLimit) {
    for_each_half(plan, &ReducePlan::kept,
                  [&](const ReducePlan& half) { reduce(backend, reduction, half); });
  } else if (count_of(plan.reduced) > kIndexLimit) {
    reduce_in_halves(backend, reduction, plan);
  } else if (Pass pass(backend, reduction, plan); pass.parts() == 1) {
    pass.launch(plan, 0);
  } else {
    const Partials partials(backend, plan, pass.parts());
    pass.launch(partials.filling(), partials.part_stride());
    reduce(backend, reduction, partials.finishing());
  }
}

}  // namespace rushlight::gpu
