#pragma once

#include <span>

#include "generated/map_function.h"
#include "gpu/kernels/elements.h"

namespace rushlight::gpu {

/// Traces any function but `Copy` on inputs of one dtype. A truth value comes back as 0 or 1.
Number apply_function(MapFunction function, std::span<const Number> inputs);

}  // namespace rushlight::gpu
