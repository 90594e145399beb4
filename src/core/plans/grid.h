#pragma once

#include "core/grid_rule.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Interpolates at the points of a grid, or lists the taps that would be read for that. A plane
/// reaches over fewer than 2^31 elements. No tensor has a lazy flag, and all but `input` are
/// contiguous.
struct GridPlan {
  GridRule rule;
  /// [batch, points..., rank]
  const Tensor& grid;
  /// Of the input's planes, outermost first.
  IntArrayRef sizes;
  /// [batch, channels, sizes...] in the grid's dtype, or undefined if only taps are wanted.
  const Tensor& input;
  /// [batch, channels, points...], or else the weights: [batch, points..., corners].
  const Tensor& output;
  /// Goes with the weights: the int32 number of each one's pixel, counted through the batch. Those
  /// outside get the number after the last.
  const Tensor& pixels;
};

}  // namespace rushlight
