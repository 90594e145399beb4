#include "gpu/kernels/resample.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "core/device_table.h"
#include "core/fail.h"
#include "core/tap_table.h"
#include "core/tensors.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/resample_kernel.h"
#include "gpu/kernels/spans.h"

namespace rushlight::gpu {
namespace {

constexpr int kChannels = 4;
constexpr std::int64_t kMostUnrolledTaps = 4;
constexpr std::int64_t kMostUnrolledWindow = 27;
/// A larger window always goes to a team.
constexpr std::int64_t kLargestLoneWindow = 8192;

template <class T>
void append(std::vector<std::byte>& content, const std::vector<T>& part) {
  const auto bytes = std::as_bytes(std::span(part));
  content.insert(content.end(), bytes.begin(), bytes.end());
}

/// A `TapTable` on the device: its spans, its weights or divisors, and its sources.
struct DeviceTaps : DeviceTable {
  DeviceTaps(GpuBackend& backend, const TapTable& table, bool in_double)
      : DeviceTable(backend, backend.runtime(), content_of(table, in_double)),
        form{!table.sources.empty(), !table.weights.empty(), !table.divisors.empty()},
        factors(data() + table.spans.size() * sizeof(TapSpan)),
        sources(factors + (table.weights.size() + table.divisors.size()) * (in_double ? 8 : 4)),
        step(table.step),
        widest(table.widest),
        mean_taps(static_cast<double>(table.taps) / static_cast<double>(table.spans.size())) {}

  static std::vector<std::byte> content_of(const TapTable& table, bool in_double) {
    std::vector<std::byte> content;
    append(content, table.spans);
    const std::vector<double>& numbers = table.weights.empty() ? table.divisors : table.weights;
    in_double ? append(content, numbers)
              : append(content, std::vector<float>(numbers.begin(), numbers.end()));
    append(content, table.sources);
    return content;
  }

  ResampleKernel::TableForm form;
  const std::byte* factors;
  const std::byte* sources;
  std::uint32_t step;
  std::int64_t widest;
  double mean_taps;
};

/// From the innermost axis on.
using Tables = std::array<std::shared_ptr<DeviceTaps>, kMaxResampledAxes>;

Tables find_tables(GpuBackend& backend, const ResamplePlan& plan) {
  const bool in_double = plan.output.dtype() == kDouble;
  Tables tables;
  for (std::size_t axis = 0; axis < plan.rules.size(); ++axis) {
    const AxisRule& rule = plan.rules[plan.rules.size() - 1 - axis];
    PlanCache::Key key = key_of(rule, plan.transposed);
    key[0] += in_double ? 2 : 0;
    tables[axis] = backend.plans().get<DeviceTaps>(key, [&] {
      return std::make_shared<DeviceTaps>(backend, TapTable(rule, plan.transposed), in_double);
    });
  }
  return tables;
}

/// Teams take large windows, and middling ones if those are too few to fill the device.
unsigned choose_team(const ResamplePlan& plan, const Tables& tables, const Limits& limits) {
  double largest = 1;
  double mean = 1;
  for (std::size_t axis = 0; axis < plan.rules.size(); ++axis) {
    largest *= static_cast<double>(tables[axis]->widest);
    mean *= tables[axis]->mean_taps;
  }
  const bool are_few = plan.output.numel() < 1024 * limits.compute_units;
  const bool is_scattered = !plan.channels_last && tables[0]->mean_taps >= 16;
  if (largest <= kLargestLoneWindow && (mean < 64 || !(are_few || is_scattered))) return 1;
  int team = are_few && mean >= 4096 ? wide_group_size(limits) : 32;
  while (largest > static_cast<double>(team * kMaxIterationsPerThread)) {
    if (2 * team > limits.max_group_size) {
      fail<NotImplementedError>("a window has {} elements; expected at most {} on this device",
                                static_cast<std::int64_t>(largest), team * kMaxIterationsPerThread);
    }
    team *= 2;
  }
  return team;
}

bool has_aligned_channels(const Tensor& tensor) {
  std::int64_t steps = tensor.size(1) | tensor.stride(0);
  for (const std::int64_t stride : tensor.strides().slice(2)) steps |= stride;
  return tensor.stride(1) == 1 && steps % kChannels == 0 &&
         aligned_for_run(elements_of(tensor), kChannels);
}

ResampleKernel choose_kernel(const ResamplePlan& plan, const Tables& tables, const Limits& limits) {
  const unsigned team = choose_team(plan, tables, limits);
  ResampleKernel kernel = {.team_bits = static_cast<std::uint8_t>(std::countr_zero(team)),
                           .operation = plan.operation,
                           .input = plan.input.dtype(),
                           .output = plan.output.dtype(),
                           .rank = static_cast<std::uint8_t>(plan.rules.size()),
                           .channels_last = plan.channels_last};
  const bool takes_several =
      plan.channels_last ? has_aligned_channels(plan.input) && has_aligned_channels(plan.output) &&
                               (!plan.indices.defined() || has_aligned_channels(plan.indices))
                         : team == 1 && plan.output.size(-1 - kernel.rank) >= kChannels - 1;
  if (takes_several) kernel.channels = kChannels;
  std::int64_t window = 1;
  kernel.is_unrolled = true;
  for (std::size_t axis = 0; axis < kernel.rank; ++axis) {
    kernel.forms[axis] = tables[axis]->form;
    kernel.unrolled[axis] = static_cast<std::uint8_t>(tables[axis]->widest);
    kernel.is_unrolled &= tables[axis]->widest <= kMostUnrolledTaps;
    window *= kernel.unrolled[axis];
  }
  kernel.is_unrolled &= window <= kMostUnrolledWindow;
  if (!kernel.is_unrolled) kernel.unrolled = {};
  return kernel;
}

void bind(ResampleKernel::Side& side, const Tensor& tensor, std::int64_t rank) {
  std::int64_t reach = 0;
  for (std::int64_t dim = -1 - rank; dim < 0; ++dim) {
    reach += (tensor.size(dim) - 1) * tensor.stride(dim);
    (dim < -rank ? side.channel_stride : side.strides[-1 - dim]) =
        static_cast<std::uint32_t>(tensor.stride(dim));
  }
  if (reach >= kIndexLimit) {
    fail<NotImplementedError>(
        "a tensor has shape {} and strides {}; on a GPU, expected each member of the batch to lie "
        "within 2^31 elements",
        tensor.sizes(), tensor.strides());
  }
  side.batch_stride = static_cast<std::uint64_t>(tensor.stride(0));
}

/// Large windows that overlap cost less if the outermost axis has a launch of its own.
bool gains_by_two_steps(const ResamplePlan& plan, const Tables& tables) {
  const std::int64_t rank = std::ssize(plan.rules);
  if (plan.indices.defined() || !plan.output.is_floating_point()) return false;
  double inner_taps = 1;
  double inner_shrinking = 1;
  for (std::int64_t axis = 0; axis < rank - 1; ++axis) {
    inner_taps *= tables[axis]->mean_taps;
    inner_shrinking *= static_cast<double>(plan.input.size(-1 - axis)) /
                       static_cast<double>(plan.output.size(-1 - axis));
  }
  const double outer_taps = tables[rank - 1]->mean_taps;
  const double together = outer_taps * inner_taps;
  return together >= 64 && together > 1.3 * (outer_taps * inner_shrinking + inner_taps);
}

void resample_in_two_steps(GpuBackend& backend, const ResamplePlan& plan) {
  const std::size_t rank = plan.rules.size();
  const std::size_t first = plan.input.dim() - rank;
  DimVector shape = plan.input.sizes();
  shape[first] = plan.output.sizes()[first];
  const Tensor middle = allocate_tensor(shape, resampling_strides(shape, plan.channels_last),
                                        resampling_dtype(plan.output.dtype()), backend.device());
  SmallVector<AxisRule, kMaxResampledAxes> rules = plan.rules;
  for (std::size_t axis = 1; axis < rank; ++axis) rules[axis] = keep_axis(shape[first + axis]);
  resample(backend,
           {plan.operation, rules, plan.transposed, plan.channels_last, middle, plan.input, {}});
  rules.assign(plan.rules);
  rules[0] = keep_axis(shape[first]);
  resample(backend,
           {plan.operation, rules, plan.transposed, plan.channels_last, plan.output, middle, {}});
}

}  // namespace

void resample(GpuBackend& backend, const ResamplePlan& plan) {
  if (is_too_spread(plan.input)) {
    return resample(backend, {plan.operation, plan.rules, plan.transposed, plan.channels_last,
                              plan.output, plain_contiguous(plan.input), plan.indices});
  }
  const Tables tables = find_tables(backend, plan);
  if (gains_by_two_steps(plan, tables)) return resample_in_two_steps(backend, plan);
  const ResampleKernel kernel = choose_kernel(plan, tables, backend.limits());
  const std::int64_t rank = kernel.rank;
  ResampleKernel::Arguments arguments;
  bind(arguments.output, plan.output, rank);
  bind(arguments.input, plan.input, rank);

  const std::int64_t channels = plan.output.size(-1 - rank);
  std::int64_t items = divide_up(channels, kernel.channels);
  arguments.sizes[plan.channels_last ? 0 : rank] = static_cast<std::uint32_t>(items);
  arguments.last_channel = static_cast<std::uint32_t>(channels - 1);
  for (std::int64_t axis = 0, index_step = 1; axis < rank; ++axis) {
    const DeviceTaps& table = *tables[axis];
    arguments.axes[axis] = {table.data(), table.sources, table.factors, table.step,
                            static_cast<std::uint32_t>(index_step)};
    index_step *= plan.rules[rank - 1 - axis].inputs;
    const std::int64_t size = plan.output.size(-1 - axis);
    arguments.sizes[plan.channels_last ? axis + 1 : axis] = static_cast<std::uint32_t>(size);
    items *= size;
  }

  const std::int64_t batch = plan.output.dim() == rank + 1 ? 1 : plan.output.size(0);
  const std::int64_t most = kIndexLimit / items;
  for (std::int64_t member = 0; member < batch; member += most) {
    const auto start = [&](const Tensor& tensor) {
      return elements_of(tensor).data + member * tensor.stride(0) * tensor.element_size();
    };
    arguments.output.data = start(plan.output);
    arguments.input.data = start(plan.input);
    if (plan.indices.defined()) arguments.indices = start(plan.indices);
    const std::int64_t count = std::min(most, batch - member) * items;
    arguments.items = static_cast<std::uint32_t>(count);
    backend.launch(kernel, {divide_up(count, kernel.group_size() / kernel.team())}, arguments);
  }
}

}  // namespace rushlight::gpu
