// Copies that continue an image, cut it into patches or reorder its channels.

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/tap_table.h"
#include "generated/images_parts.h"
#include "ops/assembler.h"
#include "ops/checks.h"
#include "ops/huge_sizes.h"
#include "ops/memory_format.h"
#include "ops/nn/resample.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

using Kind = AxisRule::Kind;

AxisRule padding_rule(Kind kind, std::int64_t size, std::int64_t before, std::int64_t after) {
  const auto refuse = [&](const char* wanted) {
    fail<ShapeError>("an axis of size {} is padded by {} and {}; expected {}", size, before, after,
                     wanted);
  };
  const auto [least, most] = std::minmax(before, after);
  if (least < -kMostPositions || most > kMostPositions) refuse("widths below 2^31");
  const std::int64_t outputs = add_sizes(add_sizes(size, before), after);
  if (outputs < (kind == Kind::Circular ? 0 : 1)) refuse("some of it to remain");
  if (kind == Kind::Reflect && most >= size) refuse("widths below its size");
  if (kind == Kind::Circular && most > size + std::min<std::int64_t>(least, 0)) {
    refuse("to go around it at most once");
  }
  return {.kind = kind, .inputs = size, .outputs = outputs, .padding = before};
}

Tensor continue_edges(const Tensor& input, Kind kind, std::int64_t rank, IntArrayRef widths) {
  if (std::ssize(widths) != 2 * rank) fail("padding is {}; expected {} widths", widths, 2 * rank);
  if (kind != Kind::Circular) check_image(input, rank);
  Rules rules;
  for (std::int64_t pair = rank - 1; pair >= 0; --pair) {
    rules.push_back(
        padding_rule(kind, input.size(-1 - pair), widths[2 * pair], widths[2 * pair + 1]));
  }
  return _continue_edges(input, pack(rules));
}

/// Each axis has three parts, in which the source goes forward, goes back or stays.
void copy_parts(Assembler& assembler, const Box& box, const Tensor& source,
                ArrayRef<AxisRule> rules) {
  if (rules.empty()) return assembler.copy(box, source);
  const AxisRule& rule = rules[0];
  const std::size_t axis = box.axes.size() - rules.size();
  const auto inside = [&](std::int64_t at) {
    return std::clamp<std::int64_t>(at, 0, rule.outputs);
  };
  const std::array<std::int64_t, 4> cuts = {0, inside(rule.padding),
                                            inside(rule.padding + rule.inputs), rule.outputs};
  for (std::size_t i = 0; i < 3; ++i) {
    if (cuts[i] == cuts[i + 1]) continue;
    Box part = box;
    part.narrow(axis, cuts[i + 1] - cuts[i], cuts[i], padding_source(rule, cuts[i]));
    if (i != 1 && rule.kind != Kind::Circular) {
      part.axes[axis].source_stride *= rule.kind == Kind::Reflect ? -1 : 0;
    }
    copy_parts(assembler, part, source, rules.slice(1));
  }
}

/// Along the width, [H, W] becomes [H, (kernel, windows)]. Read as [(H, kernel), windows], that
/// becomes the columns along the height.
struct Patches {
  Patches(IntArrayRef image, IntArrayRef kernel_size, IntArrayRef dilation, IntArrayRef padding,
          IntArrayRef stride) {
    for (std::int64_t axis = 0; axis < 2; ++axis) {
      AxisRule& rule = axis == 0 ? down : across;
      rule = {.kind = Kind::Patches,
              .kernel = setting("kernel_size", kernel_size, 2, axis, 1),
              .stride = setting("stride", stride, 2, axis, 1),
              .dilation = setting("dilation", dilation, 2, axis, 1),
              .inputs = setting("the image's size", image, 2, axis, 1),
              .padding = setting("padding", padding, 2, axis, 0)};
      const std::int64_t reach = std::int64_t{rule.kernel - 1} * rule.dilation + 1;
      const std::int64_t room = rule.inputs + 2 * rule.padding - reach;
      if (room < 0) {
        fail<ShapeError>(
            "the image has size {}; expected room in it and its padding for a window of {}", image,
            reach);
      }
      windows[axis] = room / rule.stride + 1;
    }
    height = down.inputs;
    across.outputs = checked_numel({across.kernel, windows[1]});
    down.interleaved = across.kernel;
    down.inputs *= across.kernel;
    down.outputs = checked_numel({down.kernel, across.kernel, windows[0]});
  }

  Tensor along_width(const Tensor& input, bool transposed) const {
    const std::int64_t width = transposed ? across.outputs : across.inputs;
    return _resample(input.reshape(with_axes(input.sizes(), {height, width})),
                     pack({keep_axis(height), across}), transposed);
  }
  Tensor along_height(const Tensor& input, bool transposed) const {
    const std::int64_t rows = transposed ? down.outputs : down.inputs;
    return _resample(input.reshape(with_axes(input.sizes(), {rows, windows[1]})),
                     pack({down, keep_axis(windows[1])}), transposed);
  }
  std::int64_t size() const { return std::int64_t{down.kernel} * across.kernel; }
  std::int64_t count() const { return checked_numel(windows); }

  AxisRule down;
  AxisRule across;
  std::int64_t height;
  std::array<std::int64_t, 2> windows;
};

constexpr DTypeSet kPatchDTypes = {kBool,   kHalf,         kBFloat16,     kFloat,
                                   kDouble, kComplexFloat, kComplexDouble};

TensorSpec shuffled_spec(const Tensor& input, IntArrayRef shape) {
  return {shape, strides_in(input.suggest_memory_format(), shape), input.dtype(), input.device()};
}

void check_factor(const char* name, std::int64_t factor) {
  if (factor < 1 || factor > kMostPositions)
    fail("{} is {}; expected a number from 1 to 2^31 - 1", name, factor);
}

/// The same elements as [..., channels, height, factor, width, factor], from either side.
Tensor squares_of_channels(const Tensor& deep, std::int64_t factor) {
  return deep.unflatten(-3, {-1, factor, factor}).movedim({-4, -3}, {-3, -1});
}
Tensor squares_of_pixels(const Tensor& wide, std::int64_t factor) {
  return wide.unflatten(-2, {-1, factor}).unflatten(-1, {-1, factor});
}

}  // namespace

Tensor pad_composite(const Tensor& self, IntArrayRef pad, std::string_view mode,
                     const std::optional<Scalar>& value) {
  if (mode == "constant") return constant_pad_nd(self, pad, value.value_or(0));
  if (mode != "reflect" && mode != "replicate" && mode != "circular") {
    fail<NotImplementedError>("mode is '{}'; expected constant, reflect, replicate or circular",
                              mode);
  }
  if (value && value->to<double>() != 0)
    fail("value is {}; expected none in the mode {}", *value, mode);
  if (pad.size() % 2 != 0) fail("pad is {}; expected pairs of widths", pad);
  const std::int64_t rank = std::ssize(pad) / 2;
  if (rank < 1 || rank > 3 || self.dim() <= rank || self.dim() > rank + 2) {
    fail<NotImplementedError>(
        "pad is {} for shape {}; in the mode {}, expected widths for up to three dimensions that "
        "follow one or two others",
        pad, self.sizes(), mode);
  }
  const Kind kind = mode == "reflect"     ? Kind::Reflect
                    : mode == "replicate" ? Kind::Replicate
                                          : Kind::Circular;
  return continue_edges(self, kind, rank, pad);
}

Tensor reflection_pad1d_composite(const Tensor& self, IntArrayRef padding) {
  return continue_edges(self, Kind::Reflect, 1, padding);
}
Tensor reflection_pad2d_composite(const Tensor& self, IntArrayRef padding) {
  return continue_edges(self, Kind::Reflect, 2, padding);
}
Tensor reflection_pad3d_composite(const Tensor& self, IntArrayRef padding) {
  return continue_edges(self, Kind::Reflect, 3, padding);
}
Tensor replication_pad1d_composite(const Tensor& self, IntArrayRef padding) {
  return continue_edges(self, Kind::Replicate, 1, padding);
}
Tensor replication_pad2d_composite(const Tensor& self, IntArrayRef padding) {
  return continue_edges(self, Kind::Replicate, 2, padding);
}
Tensor replication_pad3d_composite(const Tensor& self, IntArrayRef padding) {
  return continue_edges(self, Kind::Replicate, 3, padding);
}

TensorSpec continue_edges_meta(const Tensor& self, IntArrayRef rules) {
  const Rules axes = unpack(rules);
  TensorSpec spec = resampled_spec(self, axes, false);
  if (axes[0].kind == Kind::Circular) spec.strides = contiguous_strides(spec.sizes);
  return spec;
}

void continue_edges_kernel(const Tensor& out, const Tensor& self, IntArrayRef rules) {
  const Tensor source = has_lazy_flag(self) ? plain_contiguous(self) : self;
  Assembler assembler(out);
  copy_parts(assembler, Box(out.sizes(), out.strides(), source.strides()), source, unpack(rules));
  assembler.finish();
}

Tensor im2col_composite(const Tensor& self, IntArrayRef kernel_size, IntArrayRef dilation,
                        IntArrayRef padding, IntArrayRef stride) {
  check_dtype("input", self.dtype(), kPatchDTypes);
  check_image(self, 2);
  const Patches patches(self.sizes().slice(self.dim() - 2), kernel_size, dilation, padding, stride);
  DimVector shape = self.sizes().slice(0, self.dim() - 3);
  shape.append({checked_numel({self.size(-3), patches.size()}), patches.count()});
  const Tensor columns = patches.along_height(patches.along_width(self.contiguous(), false), false);
  return alias(columns.reshape(shape));
}

Tensor col2im_composite(const Tensor& self, IntArrayRef output_size, IntArrayRef kernel_size,
                        IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride) {
  check_dtype("input", self.dtype(), kPatchDTypes);
  check_image(self, 1);
  const Patches patches(output_size, kernel_size, dilation, padding, stride);
  if (self.size(-2) % patches.size() != 0 || self.size(-1) != patches.count()) {
    fail<ShapeError>("input has shape {}; expected a multiple of {} rows, and {} columns",
                     self.sizes(), patches.size(), patches.count());
  }
  // Half types are rounded only at the end.
  const Tensor columns = self.to(self.element_size() == 2 ? kFloat : self.dtype())
                             .contiguous()
                             .unflatten(-2, {self.size(-2) / patches.size(), patches.size()});
  return patches.along_width(patches.along_height(columns, true), true).to(self.dtype());
}

TensorSpec pixel_shuffle_meta(const Tensor& self, std::int64_t factor) {
  check_min_rank({"input", self}, 3);
  check_factor("upscale_factor", factor);
  if (self.size(-3) % (factor * factor) != 0) {
    fail<ShapeError>("input has shape {}; expected a multiple of {} channels", self.sizes(),
                     factor * factor);
  }
  return shuffled_spec(self, with_axes(self.sizes(), {self.size(-3) / (factor * factor),
                                                      checked_numel({self.size(-2), factor}),
                                                      checked_numel({self.size(-1), factor})}));
}

void pixel_shuffle_kernel(const Tensor& out, const Tensor& self, std::int64_t factor) {
  copy_elements(squares_of_pixels(out, factor), squares_of_channels(self, factor));
}

TensorSpec pixel_unshuffle_meta(const Tensor& self, std::int64_t factor) {
  check_min_rank({"input", self}, 3);
  check_factor("downscale_factor", factor);
  if (self.size(-2) % factor != 0 || self.size(-1) % factor != 0) {
    fail<ShapeError>("input has shape {}; expected a height and width that {} divides",
                     self.sizes(), factor);
  }
  return shuffled_spec(self,
                       with_axes(self.sizes(), {checked_numel({self.size(-3), factor, factor}),
                                                self.size(-2) / factor, self.size(-1) / factor}));
}

void pixel_unshuffle_kernel(const Tensor& out, const Tensor& self, std::int64_t factor) {
  copy_elements(squares_of_channels(out, factor), squares_of_pixels(self, factor));
}

TensorSpec channel_shuffle_meta(const Tensor& self, std::int64_t groups) {
  check_min_rank({"input", self}, 3);
  check_factor("groups", groups);
  if (self.size(1) % groups != 0) {
    fail<ShapeError>("input has shape {}; expected a multiple of {} channels", self.sizes(),
                     groups);
  }
  return shuffled_spec(self, self.sizes());
}

void channel_shuffle_kernel(const Tensor& out, const Tensor& self, std::int64_t groups) {
  copy_elements(out.unflatten(1, {-1, groups}), self.unflatten(1, {groups, -1}).transpose(1, 2));
}

}  // namespace rushlight::ops
