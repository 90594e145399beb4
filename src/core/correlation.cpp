#include "core/correlation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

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
    correlation.sizes[kPositions + axis] = out.tensor.size(2 + dim);
    correlation.sizes[kTerms + axis] = weights.tensor.size(2 + dim);
    correlation.weights.strides[kTerms + axis] = weights.tensor.stride(2 + dim);
    open_window(correlation.out, out.tensor, axis, kFilters, {.step = 1});
    open_window(correlation.source, plan.image, axis, kTerms,
                {.origin = -plan.padding[dim],
                 .step = to_weight ? plan.dilation[dim] : plan.stride[dim],
                 .spacing = to_weight ? plan.stride[dim] : plan.dilation[dim]});
  }
  return correlation;
}

/// The image as the sum of products of two tensors: element `q` of the source and tap `t` meet at
/// its pixel `q * stride + t * dilation - padding`. Either of response and weight can be the
/// source, if stride and dilation change places with them.
struct Spreading {
  Role source;
  Role taps;
  Role image;
  IntArrayRef stride;
  IntArrayRef dilation;
  IntArrayRef padding;

  /// Taps this far apart meet the same pixels of the image.
  std::int64_t period(std::size_t dim) const {
    return stride[dim] / std::gcd(stride[dim], dilation[dim]);
  }

  /// Whether some pixels of the image have a phase that no tap meets.
  bool leaves_gaps() const {
    for (std::size_t dim = 0; dim < stride.size(); ++dim) {
      if (std::min(period(dim), taps.tensor.sizes()[2 + dim]) < stride[dim]) return true;
    }
    return false;
  }
};

/// Whether far fewer pixels of the response than taps can meet a pixel of the image, as when a
/// kernel is about as large as the image.
bool has_small_response(const ConvolutionPlan& plan) {
  constexpr std::int64_t kLeastGain = 8;
  double gain = 1;
  for (std::size_t dim = 0; dim < plan.stride.size(); ++dim) {
    gain *= 1.0 * plan.weight.sizes()[2 + dim] / plan.stride[dim];
    gain /= std::max(1.0 * plan.response.sizes()[2 + dim] / plan.dilation[dim], 1.0);
  }
  return gain >= kLeastGain;
}

/// Whether the response is one pixel, whose taps reach to the end of the image.
bool meets_whole_image(const ConvolutionPlan& plan) {
  for (std::size_t dim = 0; dim < plan.stride.size(); ++dim) {
    const std::int64_t reach = (plan.weight.sizes()[2 + dim] - 1) * plan.dilation[dim] + 1;
    if (plan.response.sizes()[2 + dim] != 1 ||
        plan.image.sizes()[2 + dim] + plan.padding[dim] > reach)
      return false;
  }
  return true;
}

/// False also if only a wait for a GPU could tell.
bool is_known_finite(const Tensor& tensor) {
  if (!tensor.is_floating_point()) return true;
  if (!tensor.is_cpu()) return false;
  const Tensor dense = allocate_tensor(tensor.sizes(), kDouble, tensor.device());
  copy_elements(dense, tensor);
  const std::span values(reinterpret_cast<const double*>(elements_of(dense).data), dense.numel());
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

/// Taps also meet the zeros around the source. So the response may serve as the taps only where
/// that cannot take an infinity of its to other pixels.
bool should_spread_weight(const ConvolutionPlan& plan) {
  return plan.direction == Direction::ToImage && has_small_response(plan) &&
         (meets_whole_image(plan) || is_known_finite(plan.response));
}

Spreading spreading_of(const ConvolutionPlan& plan, bool spreads_weight) {
  if (spreads_weight) {
    return {.source = {plan.weight, {kTerms, kPositions}, 0},
            .taps = {plan.response, {kFilters, kTerms}, 1},
            .image = {plan.image, {kFilters, kPositions}, 1},
            .stride = plan.dilation,
            .dilation = plan.stride,
            .padding = plan.padding};
  }
  return {.source = {plan.response, {kPositions, kTerms}, 1},
          .taps = {plan.weight, {kTerms, kFilters}, 0},
          .image = {plan.image, {kPositions, kFilters}, 1},
          .stride = plan.stride,
          .dilation = plan.dilation,
          .padding = plan.padding};
}

/// Completes a correlation that writes the image, from `axis` on, once for each class of phases.
///
/// Tap `phase + j * period` takes the source's element `q - j * period * dilation / stride` to the
/// image's pixel `q * stride + phase * dilation - padding`.
void for_each_class(const Spreading& spreading, const Correlation& begun, int axis,
                    FunctionRef<void(Correlation)> body) {
  if (axis == begun.axes) return body(begun);
  const int dim = begun.axes - 1 - axis;
  const Tensor& image = spreading.image.tensor;
  const std::int64_t stride = spreading.stride[dim];
  const std::int64_t dilation = spreading.dilation[dim];
  const std::int64_t period = spreading.period(dim);
  const std::int64_t taps = spreading.taps.tensor.size(2 + dim);
  const std::int64_t tap_stride = spreading.taps.tensor.stride(2 + dim);
  const std::array<std::int64_t, 3> bounds = {0, taps % period, std::min(taps, period)};
  for (int i = 0; i < 2; ++i) {
    const std::int64_t phases = bounds[i + 1] - bounds[i];
    const std::int64_t origin = bounds[i] * dilation - spreading.padding[dim];
    const std::int64_t first = divide_up(-origin - (phases - 1) * dilation, stride);
    const std::int64_t end = divide_up(image.size(2 + dim) - origin, stride);
    if (phases == 0 || end <= first) continue;
    Correlation next = begun;
    next.sizes[kPositions + axis] = end - first;
    next.sizes[kFilters + axis] = phases;
    next.sizes[kTerms + axis] = divide_up(taps - bounds[i], period);
    next.weights.offset += bounds[i] * tap_stride;
    next.weights.strides[kFilters + axis] = tap_stride;
    next.weights.strides[kTerms + axis] = period * tap_stride;
    open_window(next.source, spreading.source.tensor, axis, kTerms,
                {.origin = first, .step = 1, .spacing = -period * dilation / stride});
    open_window(next.out, image, axis, kFilters,
                {.origin = origin + first * stride, .step = stride, .spacing = dilation});
    for_each_class(spreading, next, axis + 1, body);
  }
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
  const bool to_image = plan.direction == Direction::ToImage;
  const bool spreads_weight = should_spread_weight(plan);
  const Spreading spreading = spreading_of(plan, spreads_weight);
  // A bias goes with a correlation's filters. Where those are not channels, it is a part of its
  // own.
  const int bias_parts = plan.bias.defined() && spreads_weight ? 1 : 0;
  std::int64_t count = 0;
  Tensor parts;
  const auto carry_out = [&](Correlation correlation) {
    if (count == 0) {
      count = count_parts(correlation);
      if (bias_parts + count > 1) {
        parts = allocate_tensor({bias_parts + count, out.numel()}, correlation_dtype(out.dtype()),
                                out.device());
      }
      if (bias_parts != 0 || (to_image && spreading.leaves_gaps())) fill_with_bias(plan, parts);
    }
    if (parts.defined()) {
      correlation.out.data =
          elements_of(parts).data + bias_parts * parts.stride(0) * parts.element_size();
      correlation.out.dtype = parts.dtype();
      correlation.parts = count;
      correlation.part_stride = out.numel();
    }
    if (bias_parts != 0) correlation.bias = {};
    correlate(correlation);
  };
  if (to_image) {
    for_each_class(spreading, without_axes(spreading.source, spreading.taps, spreading.image, plan),
                   0, carry_out);
  } else {
    carry_out(over_image(plan));
  }
  if (count == 0) fill_with_bias(plan, parts);
  if (parts.defined()) add_up_parts(out, parts);
}

Tensor along_channels(const Tensor& bias, const Tensor& out) {
  DimVector sizes(out.dim() - 1, 1);
  sizes[0] = bias.numel();
  return restride(bias, sizes, DimVector(sizes.size(), 1), bias.storage_offset());
}

}  // namespace rushlight
