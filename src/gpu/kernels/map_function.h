#pragma once

#include <optional>
#include <span>

#include "core/plans/map.h"
#include "gpu/kernels/elements.h"

namespace rushlight::gpu {

/// Traces any function but `Copy` on inputs of one dtype. A truth value comes back as 0 or 1.
Number apply_function(MapFunction function, std::span<const Number> inputs);

/// The same for one function of a family; nothing if it does not compute in that dtype.
template <class Family>
std::optional<Number> apply_member(std::size_t index, std::span<const Number> inputs);

}  // namespace rushlight::gpu
