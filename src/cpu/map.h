#pragma once

#include "core/plans/map.h"
#include "cpu/instruction_set.h"

namespace rushlight::cpu {

void map(MapFunction function, const MapPlan& plan);

struct MapKernel;

/// The dtype in which to compute: bool or a narrow integer if the function has a loop for that and
/// it holds all of the operands, the output first, which spares widening them; or else `compute`.
ScalarType narrowest_lanes(MapFunction function, ScalarType compute, ArrayRef<MapOperand> operands);

/// How many elements of this dtype a `MapKernel::loop` takes as one vector.
RUSHLIGHT_FOR_EACH_SET(std::int64_t map_lanes(ScalarType dtype));

/// Throws if there is none.
const MapKernel& find_map_kernel(MapFunction function, ScalarType lanes);

}  // namespace rushlight::cpu
