#pragma once

#include <cstddef>

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

/// See `Backend::solve`.
bool solve(GpuBackend& backend, const LinearSystems& systems);

// The three ways to solve, from small systems to large. Each stores a word that is not zero at
// `signal`, unless that is null, if a member is singular. The batch times the number of right-hand
// sides is below `kIndexLimit`, and `x` may be a section of a contiguous tensor.

bool suits_threads(const LinearSystems& systems);
void solve_in_threads(GpuBackend& backend, const LinearSystems& systems, std::byte* signal);

bool suits_teams(const LinearSystems& systems, const Limits& limits);
void solve_in_teams(GpuBackend& backend, const LinearSystems& systems, std::byte* signal);

void solve_in_blocks(GpuBackend& backend, const LinearSystems& systems, std::byte* signal);

}  // namespace rushlight::gpu
