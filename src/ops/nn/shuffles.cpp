// Copies that reorder an image's channels, or trade them for pixels.

#include "core/fail.h"
#include "core/shapes.h"
#include "generated/images_parts.h"
#include "ops/checks.h"
#include "ops/memory_format.h"
#include "ops/nn/resample.h"

namespace rushlight::ops {
namespace {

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
