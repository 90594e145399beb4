#pragma once

#include <cstdint>
#include <vector>

#include "compile/program.h"

namespace rushlight::tracing {

/// Moves each device's temporary buffers into a new one, in which those that are not in use at the
/// same time share memory. Returns the new buffers, which are the only temporary ones left in use.
std::vector<BufferId> lay_out_arenas(Program& program);

}  // namespace rushlight::tracing
