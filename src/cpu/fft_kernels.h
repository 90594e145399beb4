#pragma once

// Fourier transforms with a line in each SIMD lane.

#include <cstddef>
#include <cstdint>

#include "core/fft_pass.h"
#include "cpu/instruction_set.h"

namespace rushlight::cpu {

/// A stage takes time in proportion to its radix. Beyond this prime a convolution is faster.
inline constexpr int kLargestOddRadix = 61;

/// The tables of a pass. See `Radices`.
struct FftStages {
  const int* radices = nullptr;
  /// For each stage, the powers of w(radix), and then radix - 1 twiddles for each j below its span.
  const std::byte* twiddles = nullptr;
  const std::int32_t* places = nullptr;
  /// If the lanes lie along the twiddled axis: for each entry i, the excess over 1 of twiddle
  /// i * lane, as a vector of real parts and one of imaginary parts.
  const std::byte* lane_twiddles = nullptr;
};

/// Lines that follow one another along `axis`, whose count is at most that of the lanes.
struct LineGroup {
  const std::byte* source = nullptr;
  std::byte* destination = nullptr;
  FftAxis axis;
  /// The place of the first along the twiddled axis.
  std::int64_t turn = 0;
};

struct FftKernels {
  int lanes;
  /// `scratch` is aligned for vectors, and has room for length + 1 entries in each lane.
  void (*transform)(const FftPass&, const FftStages&, const LineGroup&, std::byte* scratch);
  /// `FftPlanner::convert` for a part of one line. `begin` is a multiple of the lanes.
  void (*convert)(const FftPass&, std::int64_t begin, std::int64_t end);
};

RUSHLIGHT_FOR_EACH_SET(FftKernels fft_kernels(ScalarType dtype));

}  // namespace rushlight::cpu
