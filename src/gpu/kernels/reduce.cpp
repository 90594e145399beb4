// Plans the passes of a reduction. Only sizes and strides decide its tree.

#include "gpu/kernels/reduce.h"

#include <algorithm>

#include "core/tensors.h"
#include "gpu/kernels/powers_of_two.h"
#include "gpu/kernels/reduce_kernel.h"

namespace rushlight::gpu {
namespace {

using Dim = ReducePlan::Dim;
using Dims = SmallVector<Dim, kInlineRank>;

/// A run is longer than this only to fill a vector with narrow terms of one output.
constexpr std::int64_t kShortRun = 4;
constexpr std::int64_t kMostTermsPerStep = 32;
/// A thread's steps are the only part of the tree that is a chain, so these bound the error. Fewer
/// steps are taken if that brings the groups nearer to a count that fills a large GPU.
constexpr std::int64_t kMostSteps = 16;
constexpr std::int64_t kFewestSteps = 4;
constexpr std::int64_t kEnoughGroups = 4096;
/// Threads side by side that use all of the cache lines they read.
constexpr std::int64_t kNeighbours = 32;
constexpr std::int64_t kWordBytes = 4;

/// A plan, or a piece of one. In place of the input or the first output there may be states, of
/// which only the address counts.
struct Work : ReducePlan {
  Work(Reduction what, const ReducePlan& plan)
      : ReducePlan(plan), reduction(what), reducer(traits_of(what, plan.compute)) {}

  std::int64_t state_bytes() const { return reducer.state_words * kWordBytes; }

  void advance(const Dim& dim, std::int64_t steps) {
    input.data +=
        steps * dim.input_stride * (reads_states ? state_bytes() : element_size(input.dtype));
    if (subtrahend) {
      subtrahend->data += steps * dim.subtrahend_stride * element_size(subtrahend->dtype);
    }
    for (std::optional<Elements>& output : outputs) {
      if (!output) continue;
      output->data +=
          steps * dim.output_stride * (writes_states ? state_bytes() : element_size(output->dtype));
    }
    if (dim.output_stride == 0) first_position += steps;
  }

  Reduction reduction;
  ReducerTraits reducer;
  bool reads_states = false;
  bool writes_states = false;
  std::int64_t first_position = 0;
};

std::int64_t count_of(const Dims& dims) {
  std::int64_t count = 1;
  for (const Dim& dim : dims) count *= dim.size;
  return count;
}

/// Whether the input is densest along a kept dimension.
bool is_dense_along_kept(const ReducePlan& plan) {
  if (plan.kept.empty() || plan.reduced.empty()) return plan.reduced.empty();
  const std::int64_t kept = plan.kept[0].input_stride;
  const std::int64_t reduced = plan.reduced[0].input_stride;
  return kept != 0 && (kept < reduced || reduced == 0);
}

/// Whether runs along the first of `dense`, which is one of the plan's lists, are contiguous and
/// all as aligned as the first.
bool keeps_alignment(const ReducePlan& plan, const Dims& dense, std::int64_t Dim::* stride,
                     std::int64_t length) {
  if (length == 1) return true;
  for (const Dims* dims : {&plan.kept, &plan.reduced}) {
    for (const Dim& dim : *dims) {
      if (&dim == dense.data() ? dim.*stride != 1 : dim.*stride % length != 0) return false;
    }
  }
  return true;
}

std::int64_t count_runs(const Dims& dims, std::int64_t run) {
  return divide_up(count_of(dims), run);
}

void bind_space(ReduceKernel::Space& space, const Dims& dims, std::int64_t run) {
  space.runs = static_cast<std::uint32_t>(count_runs(dims, run));
  for (std::size_t i = 0; i < kernel_rank(dims.size()); ++i) {
    const Dim dim = i < dims.size() ? dims[i] : Dim{1, 0, 0};
    if (i == 0) space.length = static_cast<std::uint32_t>(dim.size);
    space.extents.sizes[i] =
        static_cast<std::uint32_t>(i == 0 ? divide_up(dim.size, run) : dim.size);
    space.strides[0].steps[i] = dim.input_stride;
    space.strides[1].steps[i] = dim.subtrahend_stride;
  }
}

/// Several states for each output of some work, in a workspace.
class Partials {
 public:
  Partials(GpuBackend& backend, const Work& work, std::int64_t parts)
      : outputs_(count_of(work.kept)),
        workspace_(
            allocate_tensor({parts, outputs_, work.reducer.state_words}, kInt, backend.device())),
        filling_(work),
        finishing_(work) {
    finishing_.input = elements_of(workspace_);
    filling_.outputs = {finishing_.input};
    filling_.writes_states = finishing_.reads_states = true;
    filling_.mends = finishing_.mends = false;
    finishing_.subtrahend.reset();
    finishing_.reduced = {{parts, outputs_, 0}};
    std::int64_t stride = 1;
    for (std::size_t i = 0; i < work.kept.size(); ++i) {
      filling_.kept[i].output_stride = finishing_.kept[i].input_stride = stride;
      stride *= work.kept[i].size;
    }
  }

  /// The work, with the first part as its output.
  const Work& filling() const { return filling_; }
  std::int64_t part_stride() const { return outputs_; }
  /// Reduces the parts into the real output.
  const Work& finishing() const { return finishing_; }

 private:
  std::int64_t outputs_;
  Tensor workspace_;
  Work filling_;
  Work finishing_;
};

/// How the first pass over some work is divided.
class Pass {
 public:
  Pass(GpuBackend& backend, const Work& work)
      : backend_(backend), dense_along_kept_(is_dense_along_kept(work)) {
    kernel_.reduction = work.reduction;
    kernel_.compute = work.compute;
    kernel_.threads = static_cast<std::uint16_t>(wide_group_size(backend.limits()));
    kernel_.reads_states = work.reads_states;
    kernel_.kept_rank = kernel_rank(work.kept.size());
    kernel_.reduced_rank = kernel_rank(work.reduced.size());
    choose_loads(work);
    divide(work);
  }

  std::int64_t parts() const { return groups_.y; }

  /// `work` may differ from that given before in its outputs.
  void launch(const Work& work, std::int64_t part_stride) {
    ReduceKernel::Arguments arguments;
    kernel_.writes_states = work.writes_states;
    kernel_.mends = work.mends && kernel_.kept_run == 1;
    for (std::size_t i = 0; i < work.outputs.size(); ++i) {
      if (!work.outputs[i]) continue;
      kernel_.results[i] = {true, work.outputs[i]->dtype};
      arguments.outputs[i] = work.outputs[i]->data;
    }
    arguments.sources[0] = work.input.data;
    if (work.subtrahend) arguments.sources[1] = work.subtrahend->data;
    bind_space(arguments.kept, work.kept, kernel_.kept_run);
    bind_space(arguments.reduced, work.reduced, kernel_.reduced_run);
    for (std::size_t i = 0; i < kernel_.kept_rank; ++i) {
      arguments.output_strides.steps[i] = i < work.kept.size() ? work.kept[i].output_stride : 0;
    }
    std::uint32_t parameter[2] = {};
    Scalar(work.parameter).store(parameter, to_real(work.compute));
    arguments.parameter = {parameter[0], parameter[1]};
    arguments.part_stride = part_stride;
    arguments.first_position = work.first_position;
    arguments.runs_per_part = static_cast<std::uint32_t>(runs_per_part_);
    arguments.member_bits = exponent_of(crew_size_);
    arguments.member_shift = dense_along_kept_ ? exponent_of(kernel_.threads / crew_size_) : 0;
    backend_.launch(kernel_, groups_, arguments);
  }

 private:
  std::int64_t run_length(const Work& work, const Dims& dense) const {
    if (work.reads_states || dense.empty()) return 1;
    const auto suits = [&](std::int64_t length) {
      const bool may_end_early = !dense_along_kept_ && dense.size() == 1;
      return (may_end_early || dense[0].size % length == 0) &&
             keeps_alignment(work, dense, &Dim::input_stride, length);
    };
    std::int64_t length = kVectorBytes / element_size(work.input.dtype);
    if (!dense_along_kept_ && !work.reducer.is_dear && suits(length)) return length;
    length = std::min(length, kShortRun);
    // Each output of a run has a state in shared memory for every thread.
    const std::int64_t room = backend_.limits().max_shared_bytes / kernel_.threads;
    while (dense_along_kept_ && length > 1 && length * work.state_bytes() > room) length /= 2;
    return suits(length) ? length : 1;
  }

  void choose_loads(const Work& work) {
    const Dims& dense = dense_along_kept_ ? work.kept : work.reduced;
    const std::int64_t run = run_length(work, dense);
    (dense_along_kept_ ? kernel_.kept_run : kernel_.reduced_run) = static_cast<std::uint8_t>(run);
    kernel_.sources[0] = {encoding_of(work.input), aligned_for_run(work.input, run)};
    if (work.subtrahend) {
      kernel_.source_count = 2;
      kernel_.sources[1] = {encoding_of(*work.subtrahend),
                            aligned_for_run(*work.subtrahend, run) &&
                                keeps_alignment(work, dense, &Dim::subtrahend_stride, run)};
    }
    kernel_.takes_shortcut = work.reducer.has_shortcut && !work.reads_states &&
                             count_of(work.reduced) >= Reducer::kBatch;
    const bool needs_batch = kernel_.takes_shortcut && kernel_.reduced_run == 1;
    kernel_.loads_per_step = static_cast<std::uint8_t>(
        run == 1 || needs_batch ? Reducer::kBatch
                                : std::min<std::int64_t>(4, kMostTermsPerStep / run));
  }

  void divide(const Work& work) {
    const std::int64_t kept_runs = count_runs(work.kept, kernel_.kept_run);
    const std::int64_t reduced_runs = count_runs(work.reduced, kernel_.reduced_run);
    const std::int64_t fewest_crews =
        dense_along_kept_ ? std::min(kNeighbours, power_of_two_above(kept_runs)) : 1;
    // Two steps for each member pay for the tree that follows. Most crews that mend do nothing, so
    // they are as small as can be.
    const std::int64_t member_steps = work.mends ? kMostSteps : 2;
    const std::int64_t members = divide_up(reduced_runs, member_steps * kernel_.loads_per_step);
    crew_size_ = std::min(power_of_two_above(members), kernel_.threads / fewest_crews);
    groups_.x = divide_up(kept_runs, kernel_.threads / crew_size_);

    const std::int64_t runs_per_step = crew_size_ * kernel_.loads_per_step;
    const std::int64_t all_steps = groups_.x * divide_up(reduced_runs, runs_per_step);
    runs_per_part_ = runs_per_step * std::clamp(all_steps / kEnoughGroups,
                                                std::max(kFewestSteps, member_steps), kMostSteps);
    groups_.y = divide_up(reduced_runs, runs_per_part_);
  }

  GpuBackend& backend_;
  bool dense_along_kept_;
  ReduceKernel kernel_ = {};
  Groups groups_;
  std::int64_t crew_size_ = 1;
  std::int64_t runs_per_part_ = 1;
};

/// Calls `visit` with each half of the work, cut along the last dimension of one of its lists.
void for_each_half(const Work& work, Dims ReducePlan::* list,
                   FunctionRef<void(const Work&)> visit) {
  const Dim whole = (work.*list).back();
  const std::int64_t first = first_half(whole.size);
  Work half = work;
  for (const std::int64_t size : {first, whole.size - first}) {
    half.*list = work.*list;
    (half.*list).back().size = size;
    if (size == 1) (half.*list).pop_back();
    visit(half);
    half.advance(whole, size);
  }
}

void run(GpuBackend& backend, const Work& work);

void run_in_halves(GpuBackend& backend, const Work& work) {
  const Partials partials(backend, work, 2);
  std::int64_t part = 0;
  for_each_half(partials.filling(), &ReducePlan::reduced, [&](Work half) {
    half.outputs[0]->data += part++ * partials.part_stride() * work.state_bytes();
    run(backend, half);
  });
  run(backend, partials.finishing());
}

void run(GpuBackend& backend, const Work& work) {
  if (count_of(work.kept) > kIndexLimit) {
    for_each_half(work, &ReducePlan::kept, [&](const Work& half) { run(backend, half); });
  } else if (count_of(work.reduced) > kIndexLimit) {
    run_in_halves(backend, work);
  } else if (Pass pass(backend, work); pass.parts() == 1) {
    pass.launch(work, 0);
  } else {
    const Partials partials(backend, work, pass.parts());
    pass.launch(partials.filling(), partials.part_stride());
    run(backend, partials.finishing());
  }
}

}  // namespace

void reduce(GpuBackend& backend, Reduction reduction, const ReducePlan& plan) {
  run(backend, Work(reduction, plan));
}

}  // namespace rushlight::gpu
