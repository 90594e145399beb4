#include "core/partial_sums.h"

#include "core/backend.h"
#include "core/dtypes.h"
#include "core/plans/reduce.h"
#include "core/tensors.h"

namespace rushlight {

void add_up_parts(const Tensor& out, const Tensor& parts, std::int64_t batch) {
  const std::int64_t elements = out.numel() / batch;
  const std::int64_t count = parts.numel() / out.numel();
  ReducePlan plan;
  plan.outputs = {elements_of(out)};
  plan.input = elements_of(parts);
  plan.compute = kind_of(parts.dtype()) == NumberKind::Integer ? kLong : parts.dtype();
  if (elements > 1) plan.kept.push_back({elements, 1, 1});
  if (batch > 1) plan.kept.push_back({batch, count * elements, elements});
  plan.reduced.push_back({count, elements, 0});
  backend_of(out).reduce(Reduction::Sum, plan);
}

}  // namespace rushlight
