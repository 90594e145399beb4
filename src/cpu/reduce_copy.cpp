#include "cpu/reduce_copy.h"

#include "core/dtypes.h"
#include "cpu/map.h"
#include "generated/map_function.h"

namespace rushlight::cpu {

void copy_array(const Elements& destination, const Elements& source,
                const std::optional<Elements>& subtrahend, ArrayRef<ReducePlan::Dim> dims) {
  static const Scalar kAlpha = 1;
  MapPlan plan;
  plan.numel = 1;
  plan.compute = compute_dtype(subtrahend ? destination.dtype : source.dtype);
  plan.operands.append({{destination}, {source}});
  if (subtrahend) {
    plan.operands.append(
        {{*subtrahend}, {{.dtype = plan.compute}, MapOperand::Source::Constant, &kAlpha}});
  }
  for (const ReducePlan::Dim& dim : dims) {
    if (dim.size == 1 && (plan.numel > 1 || &dim != &dims.back())) continue;
    plan.numel *= dim.size;
    const std::int64_t all[] = {dim.output_stride, dim.input_stride, dim.subtrahend_stride, 0};
    const IntArrayRef strides(all, plan.operands.size());
    bool merges = !plan.sizes.empty();
    for (std::size_t i = 0; merges && i < strides.size(); ++i) {
      merges = strides[i] == plan.stride(i, plan.sizes.size() - 1) * plan.sizes.back();
    }
    if (merges) {
      plan.sizes.back() *= dim.size;
    } else {
      plan.sizes.push_back(dim.size);
      plan.strides.append(strides);
    }
  }
  map(subtrahend ? MapFunction::Sub : kCopyFunction, plan);
}

}  // namespace rushlight::cpu
