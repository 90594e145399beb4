#pragma once

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

/// Finishes sums that were cut into parts. Both tensors are dense. For each member of the batch in
/// turn, `parts` holds blocks that lie as that member does in `out`.
void add_up_parts(const Tensor& out, const Tensor& parts, std::int64_t batch = 1);

}  // namespace rushlight
