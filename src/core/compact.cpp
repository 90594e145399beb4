#include "core/plans/compact.h"

#include <algorithm>

#include "core/tensors.h"

namespace rushlight {

Tensor allocate_packed(const CompactPlan& plan, std::int64_t rows) {
  const Device device = plan.mask.device();
  if (plan.job != CompactPlan::Job::Coordinates) {
    return allocate_tensor({rows}, plan.full.dtype(), device);
  }
  // Column-major as in PyTorch, so that each column is a contiguous index.
  return allocate_tensor({rows, plan.mask.dim()}, {1, std::max<std::int64_t>(rows, 1)}, kLong,
                         device);
}

}  // namespace rushlight
