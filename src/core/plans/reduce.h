#pragma once

#include <cstdint>

#include "core/plans/elements.h"
#include "core/shapes.h"
#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight {

enum class Reduction : std::uint8_t { Sum };

/// Converts the input to `compute`, reduces it, and converts the result to the output's dtype. The
/// order of a sum is a tree that depends on the plan alone: not on threads, addresses or timing.
struct ReducePlan {
  struct Dim {
    std::int64_t size;
    /// In elements.
    std::int64_t input_stride;
    /// Zero for a reduced dimension.
    std::int64_t output_stride;
  };

  Elements output;
  Elements input;
  ScalarType compute = kFloat;
  /// Each list is ordered by input stride, smallest first, and merged where the strides allow.
  /// Every size is at least 2, so either list may be empty.
  SmallVector<Dim, kInlineRank> kept;
  SmallVector<Dim, kInlineRank> reduced;
};

/// `output` has the sizes of `input` without those in `reduced`, or with ones in their place.
/// Neither is empty.
ReducePlan plan_reduction(const Tensor& output, const Tensor& input, DimSet reduced,
                          ScalarType compute);

}  // namespace rushlight
