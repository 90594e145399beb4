#pragma once

// Runs a `LaneKernel` over a batch of tensors.

#include <cstdint>

#include "core/function_ref.h"
#include "cpu/small_matrices.h"
#include "rushlight/tensor.h"

namespace rushlight::cpu {

/// The tensor is undefined, or has a shape that `geometry_of` reads.
Matrices matrices_of(const Tensor& tensor);

/// What one member of a batch takes.
struct MemberCost {
  std::int64_t scratch_entries;
  std::int64_t multiplications;
};

/// Calls `body` from the pool's threads, on ranges that fill the lanes, each with its own scratch.
/// Returns whether any call did.
bool for_lane_ranges(std::int64_t batch, int lanes, ScalarType dtype, MemberCost cost,
                     FunctionRef<bool(std::int64_t begin, std::int64_t end, void* scratch)> body);

/// Returns whether a member failed.
template <class Work>
bool run_in_lanes(const LaneKernel<Work>& kernel, const Work& work, std::int64_t batch,
                  ScalarType dtype, MemberCost cost) {
  return for_lane_ranges(batch, kernel.lanes, dtype, cost,
                         [&](std::int64_t begin, std::int64_t end, void* scratch) {
                           return kernel.run(work, begin, end, scratch);
                         });
}

}  // namespace rushlight::cpu
