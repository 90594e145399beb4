#pragma once

// Every direction of a convolution in one form, which is all that kernels have to know:
//
//   out[group, position, filter] = bias[group, filter] +
//       the sum over terms of source[group, position, term] * weights[group, filter, term]
//
// That is a batch of matrix products, but positions, filters and terms are each a box of four
// dimensions, and the tensors are reached through strides and windows.
//
//   Direction   Source    Weights   Positions        Filters           Terms
//   ToResponse  image     weight    member, pixel    filter            channel, tap
//   ToWeight    image     response  channel, tap     filter            member, pixel
//   ToImage     response  weight    member, pixel    channel, phase    filter, tap of the phase
//
// The pixels of an image fall into phases, by which taps of a strided kernel meet them. Phases with
// equally many taps share a correlation, so no term is wasted on the gaps between strides.

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/function_ref.h"
#include "core/plans/convolution.h"

namespace rushlight {

struct Correlation {
  /// A box has three axes in space, the tensors' last first, and then an outer dimension. These are
  /// the numbers of the boxes' first dimensions, and of the one that counts groups.
  enum Box : std::uint8_t { kPositions = 0, kFilters = 4, kTerms = 8, kGroups = 12 };
  static constexpr int kAxes = 3;
  static constexpr int kOuter = 3;
  static constexpr int kDims = 13;

  using Indices = std::array<std::int64_t, kDims>;

  /// Along one axis, position i and term or filter j meet at `origin + i * step + j * spacing`.
  /// Unless that is from 0 up to `size`, the source is zero and the output is not written.
  struct Window {
    std::int64_t origin = 0;
    std::int64_t step = 0;
    std::int64_t spacing = 0;
    std::int64_t size = 1;
  };

  /// The element for some indices is at `offset` plus their products with the strides.
  struct Operand {
    std::byte* data = nullptr;
    ScalarType dtype = kFloat;
    std::int64_t offset = 0;
    Indices strides = {};
    std::array<Window, kAxes> windows = {};
  };

  std::int64_t count(Box box) const { return volume(sizes, box); }
  static std::int64_t volume(const Indices& sizes, Box box) {
    return sizes[box] * sizes[box + 1] * sizes[box + 2] * sizes[box + kOuter];
  }

  /// The axes in use. Sizes along the others are 1.
  int axes = 0;
  Indices sizes = {};
  Operand source;
  Operand weights;
  Operand out;
  /// Without one, its data is null and its strides are zero.
  Operand bias;
  /// The terms are cut into so many parts, whose outputs lie `part_stride` elements apart. Only the
  /// first adds the bias.
  std::int64_t parts = 1;
  std::int64_t part_stride = 0;
};

/// The dtype of a correlation's sums. Integers of all widths wrap alike in int64.
ScalarType correlation_dtype(ScalarType dtype);

/// Carries out the plan. `count_parts` is asked once, about the correlation with the most terms.
void convolve_by_correlations(const ConvolutionPlan& plan,
                              FunctionRef<std::int64_t(const Correlation&)> count_parts,
                              FunctionRef<void(const Correlation&)> correlate);

/// A view of a bias that broadcasts along the second dimension of `out`.
Tensor along_channels(const Tensor& bias, const Tensor& out);

}  // namespace rushlight
