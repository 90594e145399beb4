#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/lu.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

/// See `Backend::factor_lu`.
bool factor_lu(GpuBackend& backend, const LuPlan& plan);

void order_rows(GpuBackend& backend, const RowOrder& plan);

// The three ways to eliminate, from small matrices to large. Each reports to `signal` as
// `watch_for_failures` wants. The batch times the number of right-hand sides is below
// `kIndexLimit`, and `x` may be a section of its tensor.

bool lu_suits_threads(const LuPlan& plan);
void eliminate_in_threads(GpuBackend& backend, const LuPlan& plan, std::byte* signal);

bool lu_suits_teams(const LuPlan& plan, const Limits& limits);
void eliminate_in_teams(GpuBackend& backend, const LuPlan& plan, std::byte* signal);

void eliminate_in_blocks(GpuBackend& backend, const LuPlan& plan, std::byte* signal);

/// Gives the plan its determinants, from factors and pivots as it would have them.
void multiply_pivots(GpuBackend& backend, const LuPlan& plan, const Tensor& factors,
                     const Tensor& pivots);

}  // namespace rushlight::gpu
