#pragma once

// What the operators over the last axes of an image share.

#include <cstdint>

#include "core/dtypes.h"
#include "core/plans/resample.h"
#include "core/small_vector.h"
#include "ops/spec.h"

namespace rushlight::ops {

/// The outermost axis comes first.
using Rules = SmallVector<AxisRule, kMaxResampledAxes>;
using PackedRules = SmallVector<std::int64_t, kMaxResampledAxes * kWordsInRule>;

PackedRules pack(ArrayRef<AxisRule> rules);
Rules unpack(IntArrayRef words);

/// Throws unless the input has channels and `rank` axes, none of them empty, and perhaps a batch.
void check_image(const Tensor& input, std::int64_t rank);

/// The number for one axis, from an argument that has one for each or one for all. Throws if that
/// is below `least` or does not fit.
std::int32_t setting(const char* name, IntArrayRef values, std::int64_t rank, std::int64_t axis,
                     std::int64_t least);

/// The shape with other sizes for its last axes.
DimVector with_axes(IntArrayRef shape, IntArrayRef sizes);

/// The input's dtype, and its channels-last format if it has that for these rules.
TensorSpec resampled_spec(const Tensor& input, ArrayRef<AxisRule> rules, bool transposed);

}  // namespace rushlight::ops
