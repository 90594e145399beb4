// Interpolation: on an even raster, and at the points of a grid.

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/backend.h"
#include "core/fail.h"
#include "core/plans/grid.h"
#include "generated/images_parts.h"
#include "ops/checks.h"
#include "ops/nn/resample.h"
#include "rushlight/operators.h"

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
  DTypeSet dtypes = kImageDTypes;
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

Tensor sample_grid(const Tensor& input, const Tensor& grid, std::int64_t mode, std::int64_t padding,
                   bool align_corners) {
  const std::int64_t rank = input.dim() - 2;
  if ((rank != 2 && rank != 3) || grid.dim() != input.dim() || grid.size(0) != input.size(0) ||
      grid.size(-1) != rank || std::ranges::count(input.sizes().slice(2), 0) > 0) {
    fail<ShapeError>(
        "input and grid have shapes {} and {}; expected [N, C, H, W] and [N, h, w, 2], or "
        "[N, C, D, H, W] and [N, d, h, w, 3], with no empty D, H or W",
        input.sizes(), grid.sizes());
  }
  check_same_dtype_and_device({"grid", grid}, {"input", input});
  if (mode < 0 || mode > (rank == 2 ? 2 : 1) || padding < 0 || padding > 2) {
    fail("the modes are {} and {}; expected 0, 1 or 2, and cubic interpolation only for images",
         mode, padding);
  }
  const int taps = mode == 0 ? 2 : mode == 1 ? 1 : 4;
  const GridRule rule = {
      .rank = static_cast<std::uint8_t>(rank),
      .taps = static_cast<std::uint8_t>(taps),
      .padding = static_cast<GridRule::Padding>(padding),
      .align_corners = align_corners,
      .orders = {},
      .corners = static_cast<std::uint8_t>(taps * taps * (rank == 3 ? taps : 1))};
  return _grid_sample(input, grid, std::bit_cast<std::int64_t>(rule));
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

Tensor grid_sampler_composite(const Tensor& self, const Tensor& grid,
                              std::int64_t interpolation_mode, std::int64_t padding_mode,
                              bool align_corners) {
  return sample_grid(self, grid, interpolation_mode, padding_mode, align_corners);
}
Tensor grid_sampler_2d_composite(const Tensor& self, const Tensor& grid,
                                 std::int64_t interpolation_mode, std::int64_t padding_mode,
                                 bool align_corners) {
  check_rank({"input", self}, 4);
  return sample_grid(self, grid, interpolation_mode, padding_mode, align_corners);
}
Tensor grid_sampler_3d_composite(const Tensor& self, const Tensor& grid,
                                 std::int64_t interpolation_mode, std::int64_t padding_mode,
                                 bool align_corners) {
  check_rank({"input", self}, 5);
  return sample_grid(self, grid, interpolation_mode, padding_mode, align_corners);
}

TensorSpec grid_sample_meta(const Tensor& self, const Tensor& grid, std::int64_t /*rule*/) {
  if (checked_numel(self.sizes().slice(2)) > kMostPositions) {
    fail<NotImplementedError>("input has shape {}; expected channels of fewer than 2^31 elements",
                              self.sizes());
  }
  return {with_axes(self.sizes(), grid.sizes().slice(1, grid.dim() - 2)), self.dtype(),
          self.device()};
}

void grid_sample_kernel(const Tensor& out, const Tensor& self, const Tensor& grid,
                        std::int64_t rule) {
  std::int64_t reach = 0;
  for (std::int64_t dim = 2; dim < self.dim(); ++dim)
    reach += (self.size(dim) - 1) * self.stride(dim);
  const Tensor input =
      has_lazy_flag(self) || reach >= kMostPositions ? plain_contiguous(self) : self;
  backend_of(out).sample_grid(
      {std::bit_cast<GridRule>(rule), false, plain_contiguous(grid), input, out});
}

TensorSpec grid_spread_meta(const Tensor& gradient, const Tensor& /*grid*/, std::int64_t /*rule*/,
                            IntArrayRef shape) {
  return {shape, gradient.dtype(), gradient.device()};
}

void grid_spread_kernel(const Tensor& out, const Tensor& gradient, const Tensor& grid,
                        std::int64_t rule, IntArrayRef /*shape*/) {
  if (gradient.numel() == 0) return fill_elements(out, 0);
  backend_of(out).sample_grid({std::bit_cast<GridRule>(rule), true, plain_contiguous(grid), out,
                               has_lazy_flag(gradient) ? plain_contiguous(gradient) : gradient});
}

Tensor affine_grid_generator_composite(const Tensor& theta, IntArrayRef size, bool align_corners) {
  const std::int64_t rank = std::ssize(size) - 2;
  if (rank != 2 && rank != 3) fail<NotImplementedError>("size is {}; expected 4 or 5 sizes", size);
  if (!theta.is_floating_point() || theta.dim() != 3 || theta.size(1) != rank ||
      theta.size(2) != rank + 1 || std::ranges::min(size) < 1) {
    fail<ValueError>(
        "theta has dtype {} and shape {}, and size is {}; expected floating-point matrices of {} "
        "by "
        "{}, and positive sizes",
        theta.dtype(), theta.sizes(), size, rank, rank + 1);
  }
  if (theta.size(0) != size[0]) {
    fail<ShapeError>("theta has shape {}; expected a matrix for each of {} images", theta.sizes(),
                     size[0]);
  }
  DimVector shape(rank + 3, 1);
  shape[0] = size[0];
  shape[rank + 1] = rank;
  shape[rank + 2] = rank + 1;
  const Tensor matrices = theta.to(compute_dtype(theta.dtype())).reshape(shape);
  Tensor grid = matrices.select(-1, rank);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t count = size[axis + 2];
    const double edge = align_corners && count > 1 ? 1 : 1 - 1 / static_cast<double>(count);
    DimVector along(rank + 1 - axis, 1);
    along[0] = count;
    const Tensor places = linspace(-edge, edge, count, matrices.options()).view(along);
    grid = addcmul(grid, matrices.select(-1, rank - 1 - axis), places);
  }
  return grid.to(theta.dtype()).contiguous();
}

}  // namespace rushlight::ops
