#include "core/correlation.h"

#include <algorithm>
#include <numeric>

#include "core/divisions.h"
#include "core/dtypes.h"
#include "core/partial_sums.h"
#include "core/tensors.h"

namespace rushlight {
namespace {

using enum Correlation::Box;
using Direction = ConvolutionPlan::Direction;
using Operand = Correlation::Operand;

/// A tensor of the plan, and the boxes whose outer dimensions are its first two.
struct Role {
  const Tensor& tensor;
  std::array<Correlation::Box, 2> boxes;
  /// Which of the two the groups share out.
  int grouped;
};

/// Sets up all but the axes.
Operand operand_for(const Role& role, std::int64_t groups, Correlation::Indices& sizes) {
  Operand operand{.data = elements_of(role.tensor).data, .dtype = role.tensor.dtype()};
  for (int dim = 0; dim < 2; ++dim) {
    const int outer = role.boxes[dim] + Correlation::kOuter;
    sizes[outer] = role.tensor.size(dim) / (dim == role.grouped ? groups : 1);
    operand.strides[outer] = role.tensor.stride(dim);
    if (dim == role.grouped) operand.strides[kGroups] = sizes[outer] * role.tensor.stride(dim);
  }
  return operand;
}

Correlation without_axes(const Role& source, const Role& weights, const Role& out,
                         const ConvolutionPlan& plan) {
  Correlation correlation;
  correlation.axes = static_cast<int>(plan.stride.size());
  correlation.sizes.fill(1);
  correlation.sizes[kGroups] = plan.groups;
  correlation.source = operand_for(source, plan.groups, correlation.sizes);
  correlation.weights = operand_for(weights, plan.groups, correlation.sizes);
  correlation.out = operand_for(out, plan.groups, correlation.sizes);
  if (plan.bias.defined()) {
    correlation.bias = {.data = elements_of(plan.bias).data, .dtype = plan.bias.dtype()};
    correlation.bias.strides[kFilters + Correlation::kOuter] = 1;
    correlation.bias.strides[kGroups] = correlation.sizes[kFilters + Correlation::kOuter];
  }
  return correlation;
}

/// Has positions and the box `other` slide along an axis of the tensor.
void open_window(Operand& operand, const Tensor& tensor, int axis, Correlation::Box other,
                 Correlation::Window window) {
  const std::int64_t stride = tensor.stride(-1 - axis);
  window.size = tensor.size(-1 - axis);
  operand.windows[axis] = window;
  operand.offset += window.origin * stride;
  operand.strides[kPositions + axis] = window.step * stride;
  operand.strides[other + axis] = window.spacing * stride;
}

/// Has all of `weights` slide along an axis of the source, once for each position of `out`.
void slide(Correlation& correlation, int axis, const Role& source, const Role& weights,
           const Role& out, Correlation::Window window) {
  correlation.sizes[kPositions + axis] = out.tensor.size(-1 - axis);
  correlation.sizes[kTerms + axis] = weights.tensor.size(-1 - axis);
  correlation.weights.strides[kTerms + axis] = weights.tensor.stride(-1 - axis);
  open_window(correlation.out, out.tensor, axis, kFilters, {.step = 1});
  open_window(correlation.source, source.tensor, axis, kTerms, window);
}

/// The weight's gradient is a convolution too, with batch and channels changing places, as do
/// stride and dilation.
Correlation over_image(const ConvolutionPlan& plan) {
  const bool to_weight = plan.direction == Direction::ToWeight;
  const Correlation::Box members = to_weight ? kTerms : kPositions;
  const Correlation::Box channels = to_weight ? kPositions : kTerms;
  const Role image{plan.image, {members, channels}, 1};
  const Role weight{plan.weight, {kFilters, channels}, 0};
  const Role response{plan.response, {members, kFilters}, 1};
  const Role& weights = to_weight ? response : weight;
  const Role& out = to_weight ? weight : response;
  Correlation correlation = without_axes(image, weights, out, plan);
  for (int axis = 0; axis < correlation.axes; ++axis) {
    const int dim = correlation.axes - 1 - axis;
    slide(correlation, axis, image, weights, out,
          {.origin = -plan.padding[dim],
           .step = to_weight ? plan.dilation[dim] : plan.stride[dim],
           .spacing = to_weight ? plan.stride[dim] : plan.dilation[dim]});
  }
  return correlation;
}

/// Taps this far apart meet the same pixels of the image.
std::int64_t tap_period(const ConvolutionPlan& plan, std::size_t dim) {
  return plan.stride[dim] / std::gcd(plan.stride[dim], plan.dilation[dim]);
}

/// Whether some pixels of the image have a phase that no tap meets.
bool leaves_gaps(const ConvolutionPlan& plan) {
  for (std::size_t dim = 0; dim < plan.stride.size(); ++dim) {
    if (std::min(tap_period(plan, dim), plan.weight.sizes()[2 + dim]) < plan.stride[dim])
      return true;
  }
  return false;
}

/// Completes a correlation that writes the image, from `axis` on, once for each class of phases.
///
/// Tap `phase + j * period` takes the response's pixel `q - j * period * dilation / stride` to the
/// image's pixel `q * stride + phase * dilation - padding`.
void for_each_class(const ConvolutionPlan& plan, const Correlation& begun, int axis,
                    FunctionRef<void(Correlation)> body) {
  if (axis == begun.axes) return body(begun);
  const int dim = begun.axes - 1 - axis;
  const std::int64_t stride = plan.stride[dim];
  const std::int64_t dilation = plan.dilation[dim];
  const std::int64_t period = tap_period(plan, dim);
  const std::int64_t taps = plan.weight.size(2 + dim);
  const std::int64_t tap_stride = plan.weight.stride(2 + dim);
  const std::array<std::int64_t, 3> bounds = {0, taps % period, std::min(taps, period)};
  for (int i = 0; i < 2; ++i) {
    const std::int64_t phases = bounds[i + 1] - bounds[i];
    const std::int64_t origin = bounds[i] * dilation - plan.padding[dim];
    const std::int64_t first = divide_up(-origin - (phases - 1) * dilation, stride);
    const std::int64_t end = divide_up(plan.image.size(2 + dim) - origin, stride);
    if (phases == 0 || end <= first) continue;
    Correlation next = begun;
    next.sizes[kPositions + axis] = end - first;
    next.sizes[kFilters + axis] = phases;
    next.sizes[kTerms + axis] = divide_up(taps - bounds[i], period);
    next.weights.offset += bounds[i] * tap_stride;
    next.weights.strides[kFilters + axis] = tap_stride;
    next.weights.strides[kTerms + axis] = period * tap_stride;
    open_window(next.source, plan.response, axis, kTerms,
                {.origin = first, .step = 1, .spacing = -period * dilation / stride});
    open_window(next.out, plan.image, axis, kFilters,
                {.origin = origin + first * stride, .step = stride, .spacing = dilation});
    for_each_class(plan, next, axis + 1, body);
  }
}

/// Whether far fewer pixels of the response than taps can meet a pixel of the image, as when a
/// kernel is about as large as the image. A bias goes with filters, which would not be channels.
bool has_small_response(const ConvolutionPlan& plan) {
  constexpr std::int64_t kLeastGain = 8;
  double gain = 1;
  for (std::size_t dim = 0; dim < plan.stride.size(); ++dim) {
    if (plan.dilation[dim] != 1) return false;
    gain *= 1.0 * plan.weight.sizes()[2 + dim] / plan.stride[dim] / plan.response.sizes()[2 + dim];
  }
  return gain >= kLeastGain && !plan.bias.defined();
}

/// Writes the image by sliding the response over the weight: its pixel `q` takes tap
/// `p + padding - q * stride` to the image's pixel `p`.
Correlation over_weight(const ConvolutionPlan& plan) {
  const Role weight{plan.weight, {kTerms, kPositions}, 0};
  const Role response{plan.response, {kFilters, kTerms}, 1};
  const Role image{plan.image, {kFilters, kPositions}, 1};
  Correlation correlation = without_axes(weight, response, image, plan);
  for (int axis = 0; axis < correlation.axes; ++axis) {
    const int dim = correlation.axes - 1 - axis;
    slide(correlation, axis, weight, response, image,
          {.origin = plan.padding[dim], .step = 1, .spacing = -plan.stride[dim]});
  }
  return correlation;
}

void for_each_correlation(const ConvolutionPlan& plan, FunctionRef<void(Correlation)> body) {
  if (plan.direction != Direction::ToImage) return body(over_image(plan));
  if (has_small_response(plan)) return body(over_weight(plan));
  const Correlation begun =
      without_axes({plan.response, {kPositions, kTerms}, 1}, {plan.weight, {kTerms, kFilters}, 0},
                   {plan.image, {kPositions, kFilters}, 1}, plan);
  for_each_class(plan, begun, 0, body);
}

/// Sets the output, or its parts if there are any, to the sums of no terms.
void fill_with_bias(const ConvolutionPlan& plan, const Tensor& parts) {
  const Tensor& out = plan.output();
  if (parts.defined() || !plan.bias.defined()) fill_elements(parts.defined() ? parts : out, 0);
  if (!plan.bias.defined()) return;
  copy_elements(parts.defined() ? restride(parts, out.sizes(), out.strides(), 0) : out,
                along_channels(plan.bias, out));
}

}  // namespace

ScalarType correlation_dtype(ScalarType dtype) {
  return is_floating_point(dtype) ? compute_dtype(dtype) : kLong;
}

void convolve_by_correlations(const ConvolutionPlan& plan,
                              FunctionRef<std::int64_t(const Correlation&)> count_parts,
                              FunctionRef<void(const Correlation&)> correlate) {
  const Tensor& out = plan.output();
  std::int64_t count = 0;
  Tensor parts;
  for_each_correlation(plan, [&](Correlation correlation) {
    if (count == 0) {
      count = count_parts(correlation);
      if (count > 1) {
        parts = allocate_tensor({count, out.numel()}, correlation_dtype(out.dtype()), out.device());
      }
      if (plan.direction == Direction::ToImage && leaves_gaps(plan)) fill_with_bias(plan, parts);
    }
    if (count > 1) {
      correlation.out.data = elements_of(parts).data;
      correlation.out.dtype = parts.dtype();
      correlation.parts = count;
      correlation.part_stride = out.numel();
    }
    correlate(correlation);
  });
  if (count == 0) fill_with_bias(plan, parts);
  if (count > 1) add_up_parts(out, parts);
}

Tensor along_channels(const Tensor& bias, const Tensor& out) {
  DimVector sizes(out.dim() - 1, 1);
  sizes[0] = bias.numel();
  return restride(bias, sizes, DimVector(sizes.size(), 1), bias.storage_offset());
}

}  // namespace rushlight
