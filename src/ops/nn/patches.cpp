// Cutting an image into patches, and adding them up to one again.

#include <array>

#include "core/fail.h"
#include "core/shapes.h"
#include "generated/images_parts.h"
#include "ops/checks.h"
#include "ops/nn/resample.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

/// Along the width, [H, W] becomes [H, (kernel, windows)]. Read as [(H, kernel), windows], that
/// becomes the columns along the height.
struct Patches {
  Patches(IntArrayRef image, IntArrayRef kernel_size, IntArrayRef dilation, IntArrayRef padding,
          IntArrayRef stride) {
    for (std::int64_t axis = 0; axis < 2; ++axis) {
      AxisRule& rule = axis == 0 ? down : across;
      rule = {.kind = AxisRule::Kind::Patches,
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

}  // namespace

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

}  // namespace rushlight::ops
