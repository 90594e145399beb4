// Interpolation on an even raster.

#include <cmath>

#include "core/fail.h"
#include "generated/images_parts.h"
#include "ops/checks.h"
#include "ops/nn/resample.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

using Kind = AxisRule::Kind;
using Factors = std::optional<ArrayRef<double>>;

/// Completes a rule for one axis. A factor, if there is one, also decides where the samples lie.
AxisRule fit_rule(AxisRule rule, std::int64_t inputs, double outputs,
                  std::optional<double> factor) {
  if (std::isnan(outputs) || outputs < 1 || outputs > kMostPositions) {
    fail("an axis of size {} would get size {}; expected a size from 1 to 2^31 - 1", inputs,
         outputs);
  }
  rule.inputs = inputs;
  rule.outputs = static_cast<std::int64_t>(outputs);
  if ((rule.kind == Kind::Linear || rule.antialias) && inputs == rule.outputs)
    return keep_axis(inputs);
  if (rule.align_corners) {
    rule.scale = outputs > 1 ? static_cast<double>(inputs - 1) / (outputs - 1) : 0;
  } else {
    rule.scale = factor ? 1 / *factor : static_cast<double>(inputs) / outputs;
  }
  return rule;
}

Tensor resize(const Tensor& input, std::int64_t rank, AxisRule model,
              OptionalIntArrayRef output_size, Factors factors) {
  const bool is_filter = model.kind >= Kind::Linear;
  DTypeSet dtypes = kFloatingDTypes;
  if (!is_filter || rank == 2) dtypes.insert(kUInt8);
  check_dtype("input", input.dtype(), dtypes);
  check_rank({"input", input}, rank + 2);
  check_image(input, rank);
  if (output_size.has_value() == factors.has_value() || (factors && std::ssize(*factors) != rank)) {
    fail("expected either output_size or {} scale_factors", rank);
  }
  model.dtype = input.dtype();
  Rules rules;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t size = input.size(axis + 2);
    const std::optional<double> factor = factors ? std::optional((*factors)[axis]) : std::nullopt;
    const double outputs = factor ? std::floor(static_cast<double>(size) * *factor)
                                  : setting("output_size", *output_size, rank, axis, 1);
    // PyTorch's nearest pixels ignore a factor that only keeps or doubles the size of an image.
    const bool is_whole =
        model.kind == Kind::Nearest && rank == 2 &&
        (outputs == static_cast<double>(size) || outputs == 2 * static_cast<double>(size));
    rules.push_back(fit_rule(model, size, outputs, is_whole ? std::nullopt : factor));
  }
  if (!is_filter || input.dtype() != kUInt8) return _resample(input, pack(rules));
  // As in PyTorch and Pillow, bytes are rounded once the rows are done, and again at the end.
  for (AxisRule& rule : rules) {
    if (rule.inputs == rule.outputs) rule = keep_axis(rule.inputs);
  }
  const Tensor rows = _resample(input, pack({keep_axis(rules[0].inputs), rules[1]}));
  return _resample(rows, pack({rules[0], keep_axis(rules[1].outputs)}));
}

}  // namespace

Tensor upsample_nearest1d_composite(const Tensor& self, OptionalIntArrayRef size, Factors factors) {
  return resize(self, 1, {Kind::Nearest}, size, factors);
}
Tensor upsample_nearest2d_composite(const Tensor& self, OptionalIntArrayRef size, Factors factors) {
  return resize(self, 2, {Kind::Nearest}, size, factors);
}
Tensor upsample_nearest3d_composite(const Tensor& self, OptionalIntArrayRef size, Factors factors) {
  return resize(self, 3, {Kind::Nearest}, size, factors);
}
Tensor upsample_nearest_exact1d_composite(const Tensor& self, OptionalIntArrayRef size,
                                          Factors factors) {
  return resize(self, 1, {Kind::NearestExact}, size, factors);
}
Tensor upsample_nearest_exact2d_composite(const Tensor& self, OptionalIntArrayRef size,
                                          Factors factors) {
  return resize(self, 2, {Kind::NearestExact}, size, factors);
}
Tensor upsample_nearest_exact3d_composite(const Tensor& self, OptionalIntArrayRef size,
                                          Factors factors) {
  return resize(self, 3, {Kind::NearestExact}, size, factors);
}

Tensor upsample_linear1d_composite(const Tensor& self, OptionalIntArrayRef size, bool align_corners,
                                   Factors factors) {
  return resize(self, 1, {Kind::Linear, align_corners}, size, factors);
}
Tensor upsample_bilinear2d_composite(const Tensor& self, OptionalIntArrayRef size,
                                     bool align_corners, Factors factors) {
  return resize(self, 2, {Kind::Linear, align_corners}, size, factors);
}
Tensor upsample_trilinear3d_composite(const Tensor& self, OptionalIntArrayRef size,
                                      bool align_corners, Factors factors) {
  return resize(self, 3, {Kind::Linear, align_corners}, size, factors);
}
Tensor upsample_bicubic2d_composite(const Tensor& self, OptionalIntArrayRef size,
                                    bool align_corners, Factors factors) {
  return resize(self, 2, {Kind::Cubic, align_corners}, size, factors);
}
Tensor upsample_bilinear2d_aa_composite(const Tensor& self, OptionalIntArrayRef size,
                                        bool align_corners, Factors factors) {
  return resize(self, 2, {Kind::Linear, align_corners, /*antialias=*/true}, size, factors);
}
Tensor upsample_bicubic2d_aa_composite(const Tensor& self, OptionalIntArrayRef size,
                                       bool align_corners, Factors factors) {
  return resize(self, 2, {Kind::Cubic, align_corners, /*antialias=*/true}, size, factors);
}
Tensor upsample_lanczos2d_aa_composite(const Tensor& self, OptionalIntArrayRef size,
                                       bool align_corners, Factors factors) {
  return resize(self, 2, {Kind::Lanczos, align_corners, /*antialias=*/true}, size, factors);
}

}  // namespace rushlight::ops
