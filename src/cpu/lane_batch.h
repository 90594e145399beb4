#pragma once

// Runs the kernels of cpu/small_matrices.h over a batch of tensors.

#include <cstdint>

#include "core/function_ref.h"
#include "cpu/small_matrices.h"
#include "rushlight/tensor.h"

namespace rushlight::cpu {

Matrices matrices_of(const Tensor& tensor);

/// What one member of a batch takes.
struct MemberCost {
  std::int64_t scratch_entries;
  std::int64_t multiplications;
};

/// Calls `body` from the pool's threads, on ranges that fill the lanes, each with its own scratch.
void for_lane_ranges(std::int64_t batch, int lanes, ScalarType dtype, MemberCost cost,
                     FunctionRef<void(std::int64_t begin, std::int64_t end, void* scratch)> body);

}  // namespace rushlight::cpu
