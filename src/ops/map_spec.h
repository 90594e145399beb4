#pragma once

#include "ops/map.h"
#include "ops/spec.h"

namespace rushlight::ops {

/// The meta function of `map` alone. It takes any number of inputs.
TensorSpec map_spec(const MapOperator& op, ArrayRef<MapInput> inputs);

}  // namespace rushlight::ops
