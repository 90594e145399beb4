// Interpolation at the points of a grid.

#include <algorithm>
#include <bit>

#include "core/backend.h"
#include "core/fail.h"
#include "core/plans/grid.h"
#include "generated/images_parts.h"
#include "ops/checks.h"
#include "ops/conversions.h"
#include "ops/nn/resample.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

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
                               without_lazy_flags(gradient)});
}

Tensor affine_grid_generator_composite(const Tensor& theta, IntArrayRef size, bool align_corners) {
  const std::int64_t rank = std::ssize(size) - 2;
  if (rank != 2 && rank != 3) fail<NotImplementedError>("size is {}; expected 4 or 5 sizes", size);
  if (!theta.is_floating_point() || theta.dim() != 3 || theta.size(1) != rank ||
      theta.size(2) != rank + 1 || std::ranges::min(size) < 1) {
    fail<ValueError>(
        "theta has dtype {} and shape {}, and size is {}; expected floating-point matrices of "
        "{} by {}, and positive sizes",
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
