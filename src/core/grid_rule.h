#pragma once

#include <cstdint>

namespace rushlight {

/// How a grid's points are read. Axes are in the order of its coordinates: the innermost first.
struct GridRule {
  static constexpr int kMostAxes = 3;
  static constexpr int kMostAxisTaps = 4;
  static constexpr int kMostCorners = 16;

  /// Numbered as `grid_sampler` numbers them.
  enum class Padding : std::uint8_t { Zeros, Border, Reflection };

  std::uint8_t rank;
  /// Along each axis: 1 for the nearest pixel, 2 for a line and 4 for a cubic.
  std::uint8_t taps;
  Padding padding;
  bool align_corners;
  /// How often the interpolant is differentiated by each coordinate.
  std::uint8_t orders[kMostAxes];
  /// `taps` to the power `rank`.
  std::uint8_t corners;
};

}  // namespace rushlight
