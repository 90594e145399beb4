#pragma once

// The strides that a `MemoryFormat` stands for.

#include <optional>

#include "core/small_vector.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// Throws for `Preserve`, and for a format that is not for this many dimensions.
DimVector strides_in(MemoryFormat format, IntArrayRef sizes);

/// The strides of a copy of `tensor`. No format is `Preserve`.
DimVector strides_of_copy(const Tensor& tensor, std::optional<MemoryFormat> format);

}  // namespace rushlight::ops
