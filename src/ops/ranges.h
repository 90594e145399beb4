#pragma once

#include <initializer_list>

#include "core/plans/map.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// Sets each element to a map's function of its position and the parameters.
void map_positions(const Tensor& out, MapFunction function, ScalarType compute,
                   std::initializer_list<Scalar> parameters);

}  // namespace rushlight::ops
