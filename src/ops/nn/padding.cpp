// Copies that continue an image beyond its edges.

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/tap_table.h"
#include "generated/images_parts.h"
#include "ops/assembler.h"
#include "ops/conversions.h"
#include "ops/huge_sizes.h"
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
  const Tensor source = without_lazy_flags(self);
  Assembler assembler(out);
  copy_parts(assembler, Box(out.sizes(), out.strides(), source.strides()), source, unpack(rules));
  assembler.finish();
}

}  // namespace rushlight::ops
