#pragma once

#include "core/plans/triangular.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

/// See `Backend::solve_triangular`.
void solve_triangular(GpuBackend& backend, const TriangularSystems& systems);

}  // namespace rushlight::gpu
