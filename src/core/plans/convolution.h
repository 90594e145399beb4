#pragma once

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

/// The three directions of one sum, here in one dimension and for one group:
///
///   response[n, k, p] * weight[k, c, r] * image[n, c, p * stride + r * dilation - padding]
///
/// Each direction writes one of the tensors with the sums of the products of the other two. The
/// image is zero outside its bounds, so the sizes alone say how it is padded at its end.
///
/// The output is dense, and the inputs have any strides. They share a real dtype other than bool,
/// have no lazy flags and are not empty. Sums are formed in the compute dtype.
struct ConvolutionPlan {
  enum class Direction : std::uint8_t { ToResponse, ToImage, ToWeight };

  const Tensor& output() const {
    if (direction == Direction::ToWeight) return weight;
    return direction == Direction::ToImage ? image : response;
  }

  Direction direction;
  /// [batch, channels, space...], with one to three dimensions of space.
  Tensor image;
  /// [filters, channels / groups, space...].
  Tensor weight;
  /// [batch, filters, space...].
  Tensor response;
  /// Contiguous, and added along the output's second dimension; or undefined, as for `ToWeight`.
  Tensor bias;
  /// One for each dimension of space.
  IntArrayRef stride;
  IntArrayRef padding;
  IntArrayRef dilation;
  std::int64_t groups;
  /// Whether float32 operands may be rounded to TF32.
  bool allow_tf32;
};

}  // namespace rushlight
