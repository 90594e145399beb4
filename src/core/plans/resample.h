#pragma once

// Pools, interpolation, padding and patches. Along each axis a rule gives every position of the
// output some taps, which are positions of the input; an element combines all products of those.
// The transposed rules give the gradient, which therefore gathers as well.

#include <cstddef>
#include <cstdint>

#include "core/shapes.h"
#include "rushlight/tensor.h"

namespace rushlight {

inline constexpr std::size_t kMaxResampledAxes = 3;
/// Positions along an axis, and indices into a plane, have 32 bits.
inline constexpr std::int64_t kMostPositions = 0x7FFFFFFF;

/// It is compared byte by byte, and travels through operators as a list of integers.
struct AxisRule {
  enum class Kind : std::uint8_t {
    /// `kernel` taps that are `dilation` apart, from `position * stride - padding` on. Those in the
    /// padding are left out, and only the second kind counts them in a mean.
    Window,
    PaddedWindow,
    /// The positions that an equal share of the input touches.
    Share,
    /// The position in which the start, or the middle, of the output's falls.
    Nearest,
    NearestExact,
    /// Filters around the middle of the output's position.
    Linear,
    Cubic,
    Lanczos,
    /// The input after `padding` positions, and continued beyond its ends.
    Reflect,
    Replicate,
    Circular,
    /// Every tap of a `Window` apart: the output is [kernel, interleaved, windows], for an input of
    /// [positions, interleaved].
    Patches,
  };

  Kind kind = Kind::Nearest;
  bool align_corners = false;
  /// Widens a filter by the factor by which the axis shrinks.
  bool antialias = false;
  /// What is interpolated. It decides ties between nearest positions, and uint8 has coarse weights.
  ScalarType dtype = kFloat;
  std::int32_t kernel = 1;
  std::int32_t stride = 1;
  std::int32_t dilation = 1;
  /// Of the sum over a window or share. Zero stands for the count of its taps.
  std::int32_t divisor = 1;
  std::int32_t interleaved = 1;
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t padding = 0;
  /// The positions of the input for each of an interpolation's output.
  double scale = 1;
};

inline constexpr std::size_t kWordsInRule = sizeof(AxisRule) / sizeof(std::int64_t);

/// The rule that leaves an axis as it is.
constexpr AxisRule keep_axis(std::int64_t size) {
  return {.kind = AxisRule::Kind::Window, .inputs = size, .outputs = size};
}

enum class TapOperation : std::uint8_t {
  /// Of the taps times their weights. A sum of uint8 is rounded and saturates.
  Sum,
  /// NaN is the largest.
  Max,
  /// Also gives its index in the input's plane: that of the first among equals, or of the last NaN.
  MaxWithIndices,
  /// The sum of the taps whose index is the element's own.
  MaxGradient,
};

/// The tensors are real, of one dtype and without lazy flags. They have a batch unless they have
/// only one dimension more than there are rules, then channels, and then an axis for each rule.
struct ResamplePlan {
  TapOperation operation;
  ArrayRef<AxisRule> rules;
  /// Whether it leads from the rules' outputs to their inputs, as `MaxGradient` does.
  bool transposed;
  /// Otherwise the output is contiguous.
  bool channels_last;
  const Tensor& output;
  const Tensor& input;
  /// Int64, dense, and with the shape and strides of whichever tensor has the rules' outputs.
  const Tensor& indices;
};

/// Those of a dense tensor.
inline DimVector resampling_strides(IntArrayRef sizes, bool channels_last) {
  DimVector order;
  if (channels_last) order.push_back(1);
  for (std::int64_t dim = std::ssize(sizes) - 1; dim >= 0; --dim) {
    if (!channels_last || dim != 1) order.push_back(dim);
  }
  return dense_strides(sizes, order);
}

/// Float32, float64 or int64: the narrowest that holds every value of the dtype.
constexpr ScalarType resampling_dtype(ScalarType dtype) {
  if (dtype == kFloat || element_size(dtype) < 4) return kFloat;
  return dtype == kDouble ? kDouble : kLong;
}

}  // namespace rushlight
