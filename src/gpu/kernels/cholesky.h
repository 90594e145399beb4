#pragma once

#include <cstddef>

#include "core/plans/cholesky.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

/// See `Backend::factor_cholesky`.
bool factor_cholesky(GpuBackend& backend, const CholeskyPlan& plan);

/// Completes factors that have their lower triangle up to any failure, and an info that may have
/// missed a NaN or be too late. The signal is that of `watch_for_failures`.
void finish_cholesky(GpuBackend& backend, const CholeskyPlan& plan, std::byte* signal);

}  // namespace rushlight::gpu
