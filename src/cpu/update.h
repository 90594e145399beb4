#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/update.h"
#include "cpu/instruction_set.h"

namespace rushlight::cpu {

void update_parameters(const UpdatePlan& plan);

/// A kernel's count is a multiple of this.
inline constexpr std::int64_t kUpdateLanes = 16;

/// There are `update::kFactors` factors and `update::kArrays` arrays, of the compute dtype.
using UpdateKernel = void (*)(update::Form form, const double* factors, std::byte* const* arrays,
                              std::int64_t count);

RUSHLIGHT_FOR_EACH_SET(UpdateKernel find_update_kernel(ScalarType compute));

}  // namespace rushlight::cpu
