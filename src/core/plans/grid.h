#pragma once

#include "core/grid_rule.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Interpolates an image at the points of a grid. The tensors have one dtype, no lazy flag and some
/// elements. The grid and the output are contiguous, and a plane reaches over fewer than 2^31
/// elements.
struct GridPlan {
  GridRule rule;
  /// Whether it spreads the samples over the image instead, adding in a fixed order.
  bool transposed;
  /// [batch, points..., rank]
  const Tensor& grid;
  /// [batch, channels, sizes...]
  const Tensor& image;
  /// [batch, channels, points...]
  const Tensor& samples;
};

}  // namespace rushlight
