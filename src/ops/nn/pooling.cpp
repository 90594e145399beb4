#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.h"
#include "core/tap_table.h"
#include "generated/pooling_parts.h"
#include "ops/checks.h"
#include "ops/huge_sizes.h"
#include "ops/nn/resample.h"
#include "rushlight/autograd.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Kind = AxisRule::Kind;
using Maxima = std::tuple<Tensor, Tensor>;

struct Windows {
  std::int64_t rank;
  IntArrayRef kernel_size;
  OptionalIntArrayRef stride;
  IntArrayRef padding;
  IntArrayRef dilation;
  bool ceil_mode;
};

Rules window_rules(const Tensor& input, const Windows& windows) {
  const std::int64_t rank = windows.rank;
  check_image(input, rank);
  const IntArrayRef stride =
      windows.stride && !windows.stride->empty() ? *windows.stride : windows.kernel_size;
  Rules rules;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    AxisRule rule = {.kind = Kind::Window,
                     .kernel = setting("kernel_size", windows.kernel_size, rank, axis, 1),
                     .stride = setting("stride", stride, rank, axis, 1),
                     .dilation = setting("dilation", windows.dilation, rank, axis, 1),
                     .inputs = input.size(axis - rank),
                     .padding = setting("padding", windows.padding, rank, axis, 0)};
    if (rule.padding > rule.kernel / 2) {
      fail("padding is {}; expected at most half of kernel_size, {}", windows.padding,
           windows.kernel_size);
    }
    const std::int64_t reach = std::int64_t{rule.kernel - 1} * rule.dilation + 1;
    const std::int64_t slack = 2 * rule.padding + (windows.ceil_mode ? rule.stride - 1 : 0);
    const std::int64_t room = add_sizes(rule.inputs, slack) - reach;
    if (room < 0) {
      fail<ShapeError>("input has shape {}; expected room in it and its padding for a window of {}",
                       input.sizes(), reach);
    }
    // No window starts beyond the input.
    rule.outputs = std::min(room, rule.inputs + rule.padding - 1) / rule.stride + 1;
    rules.push_back(rule);
  }
  return rules;
}

Rules share_rules(const Tensor& input, std::int64_t rank, IntArrayRef output_size) {
  check_dtype("input", input.dtype(), kFloatingDTypes);
  Rules rules;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    rules.push_back({.kind = Kind::Share,
                     .inputs = input.size(axis - rank),
                     .outputs = setting("output_size", output_size, rank, axis, 0)});
  }
  return rules;
}

/// Makes a vector lie along one of the last `rank` axes.
Tensor along_axis(const Tensor& vector, std::size_t rank, std::size_t axis) {
  DimVector shape(rank - axis, 1);
  shape[0] = vector.numel();
  return vector.view(shape);
}

/// A number for each window along an axis.
Tensor tabulate(const Tensor& input, const Rules& rules, std::size_t axis,
                std::int64_t (*number_at)(const AxisRule&, std::int64_t)) {
  const Tensor numbers = allocate_tensor(rules[axis].outputs, kLong, kCPU);
  for (std::int64_t position = 0; position < numbers.numel(); ++position) {
    numbers.data_ptr<std::int64_t>()[position] = number_at(rules[axis], position);
  }
  return along_axis(numbers.to(input.device()), rules.size(), axis);
}

/// As in PyTorch, means of volumes are contiguous.
Tensor means(const Tensor& input, const Rules& rules) {
  const Tensor result = _resample(input, pack(rules));
  return rules.size() == 3 ? result.contiguous() : result;
}

Tensor average_pool(const Tensor& input, const Windows& windows, bool count_include_pad,
                    std::optional<std::int64_t> divisor) {
  check_dtype("input", input.dtype(), {kHalf, kBFloat16, kFloat, kDouble, kLong});
  if (divisor && (*divisor == 0 || *divisor < -kMostPositions || *divisor > kMostPositions)) {
    fail("divisor_override is {}; expected a number of 32 bits other than 0", *divisor);
  }
  const Rules sums = window_rules(input, windows);
  Rules rules = sums;
  for (AxisRule& rule : rules) {
    if (count_include_pad) rule.kind = Kind::PaddedWindow;
    if (!divisor) rule.divisor = 0;
  }
  if (divisor) rules.back().divisor = static_cast<std::int32_t>(*divisor);
  if (input.dtype() != kLong) return means(input, rules);
  Tensor result = means(input, sums);
  for (std::size_t axis = 0; axis < rules.size(); ++axis) {
    result = div(result, tabulate(input, rules, axis, divisor_at), "trunc");
  }
  return result;
}

Tensor adaptive_average_pool(const Tensor& input, std::int64_t rank, IntArrayRef output_size) {
  check_min_rank({"input", input}, rank);
  Rules rules = share_rules(input, rank, output_size);
  DimVector whole_axes;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    rules[axis].divisor = 0;
    if (rules[axis].outputs == 1) whole_axes.push_back(axis - rank);
  }
  if (std::ssize(whole_axes) == rank) return input.mean(whole_axes, true);
  const bool lacks_channels = input.dim() == rank + 2 && input.size(1) == 0;
  if (!lacks_channels) check_image(input, rank);
  return means(input, rules);
}

/// Dilation can step over all of a short input, and the maximum of nothing is the least number.
Tensor blank_empty_windows(Tensor values, const Rules& rules) {
  for (std::size_t axis = 0; axis < rules.size(); ++axis) {
    if (rules[axis].dilation <= rules[axis].inputs) continue;
    const Tensor is_empty =
        tabulate(values, rules, axis, [](const AxisRule& rule, std::int64_t position) {
          return std::int64_t{window_at(rule, position).count == 0};
        });
    const Scalar least =
        values.is_floating_point() ? Scalar(-std::numeric_limits<double>::infinity())
        : values.dtype() == kUInt8 ? Scalar(0)
                                   : Scalar(std::int64_t{-1} << (8 * values.element_size() - 1));
    values = where(is_empty.ne(0), least, values);
  }
  return values;
}

Rules max_rules(const Tensor& input, const Windows& windows) {
  check_dtype("input", input.dtype(),
              {kHalf, kBFloat16, kFloat, kDouble, kUInt8, kInt8, kInt16, kInt, kLong});
  return window_rules(input, windows);
}

Maxima max_pool_with_indices(const Tensor& input, const Windows& windows) {
  const Rules rules = max_rules(input, windows);
  const auto [values, indices] = _window_max_with_indices(input, pack(rules));
  return {blank_empty_windows(values, rules), indices};
}

Tensor max_pool(const Tensor& input, const Windows& windows) {
  if (input.requires_grad() && GradMode::is_enabled()) {
    return std::get<0>(max_pool_with_indices(input, windows));
  }
  const Rules rules = max_rules(input, windows);
  return blank_empty_windows(_window_max(input, pack(rules)), rules);
}

Maxima adaptive_max_pool(const Tensor& input, std::int64_t rank, IntArrayRef output_size) {
  check_image(input, rank);
  return _window_max_with_indices(input, pack(share_rules(input, rank, output_size)));
}

/// Where the windows along an axis start, for each channel's sample (Graham, "Fractional
/// max-pooling", 2014). The last is at the last of the `places`.
Tensor fractional_starts(const Tensor& samples, std::int64_t places, std::int64_t windows) {
  const double step =
      windows > 1 ? static_cast<double>(places - 1) / static_cast<double>(windows - 1) : 0;
  const Tensor shifts = samples.to(compute_dtype(samples.dtype()));
  const Tensor starts =
      ((arange(windows, shifts.options()) + shifts) * step).trunc() - (shifts * step).trunc();
  const Tensor whole = starts.to(kLong).clamp(0, places - 1);
  whole.narrow(-1, std::max<std::int64_t>(windows - 1, 0), windows > 0 ? 1 : 0).fill_(places - 1);
  return whole;
}

/// Pools with a stride of 1, and picks the windows from that.
Maxima fractional_max_pool(const Tensor& input, std::int64_t rank, IntArrayRef kernel_size,
                           IntArrayRef output_size, const Tensor& random_samples) {
  check_dtype("input", input.dtype(), kFloatingDTypes);
  check_same_dtype_and_device({"random_samples", random_samples}, {"input", input});
  const Rules rules = window_rules(input, {rank, kernel_size, 1, 0, 1, false});
  const std::int64_t batch = input.dim() == rank + 2 ? input.size(0) : 1;
  const std::int64_t channels = input.size(-rank - 1);
  if (random_samples.dim() != 3 || random_samples.size(0) < batch ||
      random_samples.size(1) != channels || random_samples.size(2) != rank) {
    fail<ShapeError>("random_samples has shape {}; expected {}", random_samples.sizes(),
                     IntArrayRef{batch, channels, rank});
  }
  Tensor windows;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t places = rules[axis].outputs;
    const std::int64_t count = setting("output_size", output_size, rank, axis, 0);
    if (count > places) {
      fail<ShapeError>("output_size is {}; expected at most the {} windows that fit in shape {}",
                       output_size, places, input.sizes());
    }
    // The samples of an image are for its width first, and those of a volume for its depth.
    const Tensor samples =
        random_samples.detach().narrow(0, 0, batch).narrow(2, rank == 2 ? 1 - axis : axis, 1);
    DimVector shape = with_axes(input.sizes(), DimVector(rank, 1));
    shape[shape.size() - rank + axis] = count;
    const Tensor starts = fractional_starts(samples, places, count).view(shape);
    windows = axis == 0 ? starts : add(starts, windows, places);
  }
  const PackedRules packed = pack(rules);
  const Tensor all = std::get<1>(_window_max_with_indices(input.detach(), packed));
  const Tensor indices = _take_from_planes(all, windows, packed);
  return {_take_from_planes(input, indices, packed), indices};
}

Tensor max_unpool(const Tensor& input, const Tensor& indices, std::int64_t rank,
                  IntArrayRef output_size) {
  check_dtype("input", input.dtype(), kFloatingDTypes);
  check_image(input, rank);
  if (indices.dtype() != kLong || indices.sizes() != input.sizes()) {
    fail("indices has dtype {} and shape {}; expected int64 and the input's shape, {}",
         indices.dtype(), indices.sizes(), input.sizes());
  }
  if (std::ssize(output_size) != rank)
    fail("output_size is {}; expected {} sizes", output_size, rank);
  DimVector flat = input.sizes().slice(0, input.dim() - rank);
  flat.push_back(checked_numel(output_size));
  const Tensor blank = zeros({}, input.options()).expand(flat);
  const Tensor result = blank.scatter(-1, indices.flatten(-rank), input.flatten(-rank))
                            .reshape(with_axes(input.sizes(), output_size));
  return result.contiguous(rank == 2 && input.dim() == 4 ? input.suggest_memory_format()
                                                         : MemoryFormat::Contiguous);
}

}  // namespace

Tensor avg_pool1d_composite(const Tensor& self, IntArrayRef kernel_size, OptionalIntArrayRef stride,
                            IntArrayRef padding, bool ceil_mode, bool count_include_pad) {
  return average_pool(self, {1, kernel_size, stride, padding, 1, ceil_mode}, count_include_pad,
                      std::nullopt);
}
Tensor avg_pool2d_composite(const Tensor& self, IntArrayRef kernel_size, OptionalIntArrayRef stride,
                            IntArrayRef padding, bool ceil_mode, bool count_include_pad,
                            std::optional<std::int64_t> divisor_override) {
  return average_pool(self, {2, kernel_size, stride, padding, 1, ceil_mode}, count_include_pad,
                      divisor_override);
}
Tensor avg_pool3d_composite(const Tensor& self, IntArrayRef kernel_size, OptionalIntArrayRef stride,
                            IntArrayRef padding, bool ceil_mode, bool count_include_pad,
                            std::optional<std::int64_t> divisor_override) {
  return average_pool(self, {3, kernel_size, stride, padding, 1, ceil_mode}, count_include_pad,
                      divisor_override);
}

Tensor max_pool1d_composite(const Tensor& self, IntArrayRef kernel_size, OptionalIntArrayRef stride,
                            IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  return max_pool(self, {1, kernel_size, stride, padding, dilation, ceil_mode});
}
Tensor max_pool2d_composite(const Tensor& self, IntArrayRef kernel_size, OptionalIntArrayRef stride,
                            IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  return max_pool(self, {2, kernel_size, stride, padding, dilation, ceil_mode});
}
Tensor max_pool3d_composite(const Tensor& self, IntArrayRef kernel_size, OptionalIntArrayRef stride,
                            IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  return max_pool(self, {3, kernel_size, stride, padding, dilation, ceil_mode});
}

Maxima max_pool1d_with_indices_composite(const Tensor& self, IntArrayRef kernel_size,
                                         OptionalIntArrayRef stride, IntArrayRef padding,
                                         IntArrayRef dilation, bool ceil_mode) {
  return max_pool_with_indices(self, {1, kernel_size, stride, padding, dilation, ceil_mode});
}
Maxima max_pool2d_with_indices_composite(const Tensor& self, IntArrayRef kernel_size,
                                         OptionalIntArrayRef stride, IntArrayRef padding,
                                         IntArrayRef dilation, bool ceil_mode) {
  return max_pool_with_indices(self, {2, kernel_size, stride, padding, dilation, ceil_mode});
}
Maxima max_pool3d_with_indices_composite(const Tensor& self, IntArrayRef kernel_size,
                                         OptionalIntArrayRef stride, IntArrayRef padding,
                                         IntArrayRef dilation, bool ceil_mode) {
  return max_pool_with_indices(self, {3, kernel_size, stride, padding, dilation, ceil_mode});
}

Tensor adaptive_avg_pool1d_composite(const Tensor& self, IntArrayRef output_size) {
  return adaptive_average_pool(self, 1, output_size);
}
Tensor adaptive_avg_pool2d_composite(const Tensor& self, IntArrayRef output_size) {
  return adaptive_average_pool(self, 2, output_size);
}
Tensor adaptive_avg_pool3d_composite(const Tensor& self, IntArrayRef output_size) {
  return adaptive_average_pool(self, 3, output_size);
}

Maxima adaptive_max_pool1d_composite(const Tensor& self, IntArrayRef output_size) {
  return adaptive_max_pool(self, 1, output_size);
}
Maxima adaptive_max_pool2d_composite(const Tensor& self, IntArrayRef output_size) {
  return adaptive_max_pool(self, 2, output_size);
}
Maxima adaptive_max_pool3d_composite(const Tensor& self, IntArrayRef output_size) {
  return adaptive_max_pool(self, 3, output_size);
}

Maxima fractional_max_pool2d_composite(const Tensor& self, IntArrayRef kernel_size,
                                       IntArrayRef output_size, const Tensor& random_samples) {
  return fractional_max_pool(self, 2, kernel_size, output_size, random_samples);
}
Maxima fractional_max_pool3d_composite(const Tensor& self, IntArrayRef kernel_size,
                                       IntArrayRef output_size, const Tensor& random_samples) {
  return fractional_max_pool(self, 3, kernel_size, output_size, random_samples);
}

Tensor max_unpool2d_composite(const Tensor& self, const Tensor& indices, IntArrayRef output_size) {
  return max_unpool(self, indices, 2, output_size);
}
Tensor max_unpool3d_composite(const Tensor& self, const Tensor& indices, IntArrayRef output_size,
                              IntArrayRef stride, IntArrayRef /*padding*/) {
  for (std::int64_t axis = 0; axis < 3; ++axis) setting("stride", stride, 3, axis, 1);
  return max_unpool(self, indices, 3, output_size);
}

Tensor lp_pool_composite(const Tensor& self, std::int64_t rank, double norm_type,
                         IntArrayRef kernel_size, OptionalIntArrayRef stride, bool ceil_mode) {
  if (norm_type == 0) fail<ValueError>("norm_type is 0; expected any other number");
  if (rank < 1 || rank > 3) fail("rank is {}; expected 1, 2 or 3", rank);
  const std::int64_t padding = 0;
  const std::int64_t dilation = 1;
  const Windows windows = {rank, kernel_size, stride, padding, dilation, ceil_mode};
  if (std::isinf(norm_type)) {
    return norm_type > 0 ? max_pool(self.abs(), windows) : -max_pool(-self.abs(), windows);
  }
  const ScalarType dtype =
      self.is_floating_point() ? self.dtype() : default_dtype_for(NumberKind::Floating);
  double size = 1;
  for (const AxisRule& rule : max_rules(self, windows)) size *= rule.kernel;
  // A window that is cut off counts as if it went on with its mean.
  const Tensor sums =
      average_pool(self.to(compute_dtype(dtype)).pow(norm_type), windows, true, std::nullopt) *
      size;
  // Where the root is infinitely steep, no gradient passes.
  return where(sums.eq(0), 0, sums).pow(1 / norm_type).to(dtype);
}

}  // namespace rushlight::ops
