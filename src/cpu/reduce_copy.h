#pragma once

#include "core/plans/reduce.h"

namespace rushlight::cpu {

/// Copies and converts an array, less the subtrahend if there is one. The loops are innermost
/// first.
void copy_array(const Elements& destination, const Elements& source,
                const std::optional<Elements>& subtrahend, ArrayRef<ReducePlan::Dim> dims);

}  // namespace rushlight::cpu
