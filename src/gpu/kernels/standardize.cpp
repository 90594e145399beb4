// A set that fits its crew's registers is read once, in one launch. Others take three: sums over
// parts, the statistics from those, and the outputs. The gradients of parameters come from the
// same sums, unless weights vary along rows: then the columns are summed in a pass of their own.

#include "gpu/kernels/standardize.h"

#include <algorithm>

#include "core/dtypes.h"
#include "core/fail.h"
#include "core/tensors.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/powers_of_two.h"
#include "gpu/kernels/standardize_kernels.h"

namespace rushlight::gpu {
namespace {

using Pass = NormKernel::Pass;
using Walk = NormKernel::Walk;
using Varying = NormKernel::Varying;

constexpr std::int64_t kLongestRun = 4;
constexpr std::int64_t kWidestSlab = 32;
constexpr std::int64_t kLargestCrew = 512;
/// Fewer threads than this along a line would use too little of the cache lines they read.
constexpr std::int64_t kSmallCrew = 16;
/// A few times the threads that a large GPU runs at once.
constexpr std::int64_t kEnoughThreads = 1 << 19;
constexpr std::int64_t kEntriesPerMember = 4;

/// How often a thread of a pass loads a batch. Entries need few parts, and their chains of
/// additions must be short; outputs need only make up for loading the coefficients.
struct StrideRange {
  std::int64_t fewest;
  std::int64_t most;
};
constexpr StrideRange kEntryStrides{4, 32};
constexpr StrideRange kOutputStrides{1, 4};

void check_count(const char* what, std::int64_t count, std::int64_t limit) {
  if (count >= limit) {
    fail<NotImplementedError>("there are {} {}; expected fewer than {} on a GPU", count, what,
                              limit);
  }
}

SlabArguments slab_arguments(std::int64_t count, std::int64_t width, std::int64_t crew) {
  check_count("parts of channels", count, kIndexLimit);
  return {static_cast<std::uint32_t>(count), exponent_of(width), exponent_of(crew)};
}

class NormLauncher {
 public:
  NormLauncher(GpuBackend& backend, const NormPlan& plan, Varying varying)
      : backend_(backend),
        plan_(plan),
        shape_(plan.shape),
        varying_(varying),
        compute_(compute_dtype(plan.input.dtype)),
        walk_(shape_.length == 1   ? Walk::Across
              : shape_.slices == 1 ? Walk::Line
                                   : Walk::Slices),
        positions_(shape_.slices * shape_.length),
        run_(longest_run()),
        runs_(walk_ == Walk::Across ? positions_ : positions_ / run_),
        columns_(walk_ == Walk::Across ? shape_.channels / run_ : shape_.channels),
        width_(walk_ == Walk::Across ? std::min(power_of_two_above(columns_), kWidestSlab) : 1),
        threads_(wide_group_size(backend.limits())),
        mean_(plan.mean),
        rstd_(plan.rstd) {
    check_count("elements in a channel", positions_, kIndexLimit);
    check_count("rows or channels of samples", shape_.samples * shape_.channels, kIndexLimit);
  }

  void run() {
    const bool is_frozen = plan_.statistics == NormStatistics::Running;
    const bool has_output = plan_.output != nullptr;
    const bool sums_parameters = plan_.wants_parameter_gradients();
    if (has_output && !is_frozen && shape_.group == 1 && runs_ <= most_loads() * largest_crew()) {
      launch_held(sums_parameters);
      if (sums_parameters) settle_parameters();
      return;
    }
    const bool settles = has_output && !is_frozen;
    if (settles || sums_parameters) launch_in_parts(Pass::Entries, kEntryStrides);
    // With one sample and no groups, a set is the same as a parameter.
    const bool settles_both = settles && shape_.sets() == shape_.channels && shape_.samples == 1;
    if (settles) settle_sets(settles_both);
    if (sums_parameters && !settles_both) settle_parameters();
    if (has_output) launch_in_parts(Pass::Outputs, kOutputStrides);
  }

 private:
  std::int64_t longest_run() const {
    const std::int64_t run = std::min(kLongestRun, kVectorBytes / element_size(plan_.input.dtype));
    const auto fits = [&](std::byte* data, ScalarType dtype) {
      return aligned_for_run({data, dtype}, run);
    };
    const ScalarType dtype = plan_.input.dtype;
    const bool parameters_fit =
        varying_ != Varying::Parameters ||
        (fits(plan_.weight, plan_.parameter_dtype) && fits(plan_.bias, plan_.parameter_dtype));
    const bool divides = (walk_ == Walk::Across ? shape_.channels : shape_.length) % run == 0;
    return divides && parameters_fit && fits(plan_.input.data, dtype) &&
                   fits(plan_.gradient, dtype) && fits(plan_.output, dtype)
               ? run
               : 1;
  }

  std::int64_t most_loads() const { return run_ == 1 ? 16 : 8; }

  std::int64_t largest_crew() const {
    const bool may_grow = walk_ != Walk::Across && backend_.limits().max_group_size >= kLargestCrew;
    return may_grow ? kLargestCrew : threads_ / width_;
  }

  std::int64_t crew_for(std::int64_t loads, std::int64_t largest) const {
    const std::int64_t wanted =
        std::max(divide_up(runs_, loads), std::min(divide_up(runs_, 2), kSmallCrew));
    return std::min(power_of_two_above(wanted), largest);
  }

  void launch_held(bool leaves_entries) {
    const std::int64_t unit = most_loads() / 4;
    // Sets that leave most of the device idle take as long as one of their threads does.
    const bool are_few = shape_.samples * columns_ <= backend_.limits().compute_units;
    const std::int64_t loads = plan_.is_backward() ? most_loads() / 2 : most_loads();
    const std::int64_t crew = crew_for(are_few ? unit : loads, largest_crew());
    if (leaves_entries) make_entries(1);
    launch(Pass::Held, crew, divide_up(runs_, crew * unit) * unit, runs_);
  }

  void launch_in_parts(Pass pass, StrideRange strides) {
    const std::int64_t loads = most_loads() / 2;
    const std::int64_t crew = crew_for(loads, threads_ / width_);
    const std::int64_t batches = divide_up(runs_, crew * loads);
    const std::int64_t to_fill = shape_.samples * columns_ * crew * batches / kEnoughThreads;
    const std::int64_t parts =
        divide_up(batches, std::clamp(to_fill, strides.fewest, strides.most));
    const std::int64_t part_runs = divide_up(batches, parts) * crew * loads;
    if (pass == Pass::Entries) make_entries(divide_up(runs_, part_runs));
    launch(pass, crew, loads, part_runs);
  }

  void make_entries(std::int64_t parts) {
    parts_ = parts;
    entries_ = allocate_tensor({shape_.samples, parts, shape_.channels, 4}, compute_, device());
  }

  void launch(Pass pass, std::int64_t crew, std::int64_t loads, std::int64_t part_runs) const {
    const std::int64_t threads = std::max(threads_, crew);
    const std::int64_t strips = divide_up(columns_, width_);
    const std::int64_t parts = divide_up(runs_, part_runs);
    const std::int64_t slabs = shape_.samples * parts * strips;
    const bool reads_parameters = pass != Pass::Entries || plan_.is_backward();
    const NormKernel kernel{.rule = rule(),
                            .pass = pass,
                            .walk = walk_,
                            .varying = varying_,
                            .has_weight = reads_parameters && plan_.weight != nullptr,
                            .has_bias = reads_parameters && plan_.bias != nullptr,
                            .run = static_cast<std::uint8_t>(run_),
                            .loads = static_cast<std::uint16_t>(loads),
                            .threads = static_cast<std::uint16_t>(threads)};
    backend_.launch(
        kernel, {divide_up(slabs, threads / (width_ * crew))},
        {.slabs = slab_arguments(slabs, width_, crew),
         .sets = set_arguments(),
         .input = plan_.input.data,
         .gradient = plan_.gradient,
         .output = plan_.output,
         .weight = plan_.weight,
         .bias = plan_.bias,
         .strips = static_cast<std::uint32_t>(strips),
         .parts = static_cast<std::uint32_t>(parts),
         .length = static_cast<std::uint32_t>(shape_.length),
         .positions = static_cast<std::uint32_t>(positions_),
         .part_positions = static_cast<std::uint32_t>(part_runs * (positions_ / runs_))});
  }

  void settle_sets(bool with_parameters) {
    if (plan_.is_backward() || mean_ == nullptr) {
      per_set_ = allocate_tensor({2, shape_.sets()}, compute_, device());
    }
    if (mean_ == nullptr) {
      mean_ = elements_of(per_set_).data;
      rstd_ = mean_ + shape_.sets() * element_size(compute_);
    }
    settle(set_arguments(), shape_, parts_, with_parameters);
  }

  /// To the kernel, all samples are then parts of one.
  void settle_parameters() const {
    SetArguments sets = set_arguments();
    sets.means = nullptr;
    sets.group = 1;
    settle(sets, {.channels = shape_.channels}, shape_.samples * parts_, true);
  }

  void settle(const SetArguments& sets, const NormShape& shape, std::int64_t parts,
              bool with_parameters) const {
    const std::int64_t entries = parts * shape.group;
    check_count("sums to join", entries, threads_ * kMaxIterationsPerThread / 4);
    const std::int64_t crew =
        std::min(power_of_two_above(divide_up(entries, kEntriesPerMember)), threads_);
    backend_.launch(SettleKernel{rule(), static_cast<std::uint16_t>(threads_)},
                    {divide_up(shape.sets(), threads_ / crew)},
                    {.slabs = slab_arguments(shape.sets(), 1, crew),
                     .sets = sets,
                     .groups = static_cast<std::uint32_t>(shape.groups()),
                     .parts = static_cast<std::uint32_t>(parts),
                     .weight_gradient = with_parameters ? plan_.weight_gradient : nullptr,
                     .bias_gradient = with_parameters ? plan_.bias_gradient : nullptr});
  }

  Device device() const { return backend_.device(); }

  SetRule rule() const {
    return {plan_.input.dtype, plan_.parameter_dtype, plan_.running_dtype,
            plan_.statistics,  plan_.is_backward(),   plan_.running_mean != nullptr};
  }

  SetArguments set_arguments() const {
    const auto address = [](const Tensor& x) {
      return x.defined() ? elements_of(x).data : nullptr;
    };
    return {.mean = mean_,
            .rstd = rstd_,
            .running_mean = plan_.running_mean,
            .running_variance = plan_.running_variance,
            .share = 1 / static_cast<double>(shape_.set_size()),
            .eps = plan_.eps,
            .momentum = plan_.momentum,
            .entries = address(entries_),
            .means = address(per_set_),
            .channels = static_cast<std::uint32_t>(shape_.channels),
            .group = static_cast<std::uint32_t>(shape_.group)};
  }

  GpuBackend& backend_;
  const NormPlan& plan_;
  const NormShape& shape_;
  Varying varying_;
  ScalarType compute_;
  Walk walk_;
  std::int64_t positions_;
  std::int64_t run_;
  /// Along a walk, and side by side.
  std::int64_t runs_;
  std::int64_t columns_;
  std::int64_t width_;
  std::int64_t threads_;
  std::byte* mean_;
  std::byte* rstd_;
  std::int64_t parts_ = 1;
  Tensor entries_;
  /// The means of a backward pass, or statistics that the plan does not keep.
  Tensor per_set_;
};

}  // namespace

void standardize(GpuBackend& backend, const NormPlan& plan) {
  if (!plan.shape.weighs_positions) return NormLauncher(backend, plan, Varying::Nothing).run();
  if (plan.output != nullptr) {
    NormPlan rows = plan;
    rows.weight_gradient = rows.bias_gradient = nullptr;
    NormLauncher(backend, rows, Varying::Parameters).run();
  }
  if (plan.wants_parameter_gradients()) {
    NormPlan columns = plan;
    columns.shape = {.slices = plan.shape.samples, .channels = plan.shape.length};
    columns.output = columns.weight = nullptr;
    NormLauncher(backend, columns, Varying::Statistics).run();
  }
}

}  // namespace rushlight::gpu
