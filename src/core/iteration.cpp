#include "core/iteration.h"

#include <algorithm>
#include <limits>

#include "core/plans/reduce.h"
#include "core/tensors.h"
#include "core/workload.h"

namespace rushlight {
namespace {

/// Whether one step of an outer loop is a full run of the loop inside it.
bool continues(std::int64_t inner_size, std::int64_t inner_stride, std::int64_t outer_stride) {
  std::int64_t run = 0;
  return !__builtin_mul_overflow(inner_size, inner_stride, &run) && run == outer_stride;
}

void append_loop(SmallVector<ReducePlan::Dim, kInlineRank>& loops, const ReducePlan::Dim& outer) {
  if (!loops.empty()) {
    ReducePlan::Dim& inner = loops.back();
    if (continues(inner.size, inner.input_stride, outer.input_stride) &&
        continues(inner.size, inner.output_stride, outer.output_stride) &&
        continues(inner.size, inner.subtrahend_stride, outer.subtrahend_stride)) {
      inner.size *= outer.size;
      return;
    }
  }
  loops.push_back(outer);
}

}  // namespace

void MapPlanner::make_nested_loops() {
  const Tensor& output = *layouts_[0];
  const std::size_t count = plan_.operands.size();
  plan_.strides.clear();
  for (const std::int64_t dim : innermost_first(output.strides())) {
    const std::int64_t size = output.sizes()[dim];
    if (size == 1) continue;

    std::int64_t strides[1 + kMaxMapInputs];
    bool merges = !plan_.sizes.empty();
    for (std::size_t i = 0; i < count; ++i) {
      strides[i] = layouts_[i] == nullptr ? 0 : broadcast_stride(*layouts_[i], output.dim(), dim);
      merges = merges &&
               continues(plan_.sizes.back(), plan_.stride(i, plan_.sizes.size() - 1), strides[i]);
    }
    if (merges) {
      plan_.sizes.back() *= size;
    } else {
      plan_.sizes.push_back(size);
      plan_.strides.append({strides, count});
    }
  }
}

ReducePlan plan_reduction(ArrayRef<const Tensor*> outputs, const Tensor& input, DimSet reduced,
                          ScalarType compute, const Tensor* subtrahend) {
  check_workload(input);
  ReducePlan plan;
  plan.input = elements_of(input);
  if (subtrahend != nullptr) plan.subtrahend = elements_of(*subtrahend);
  plan.compute = compute;
  IntArrayRef given_strides;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) continue;
    plan.outputs[i] = elements_of(*outputs[i]);
    given_strides = outputs[i]->strides();
  }

  DimVector output_strides(input.dim(), 0);
  const bool keeps_dims = std::ssize(given_strides) == input.dim();
  for (std::int64_t dim = 0, next = 0; dim < input.dim(); ++dim) {
    if (!reduced[dim]) output_strides[dim] = given_strides[keeps_dims ? dim : next++];
  }
  // Nothing lies next to anything along a stride of zero.
  DimVector distances = input.strides();
  std::ranges::replace(distances, 0, std::numeric_limits<std::int64_t>::max());
  for (const std::int64_t dim : innermost_first(distances)) {
    if (input.sizes()[dim] == 1) continue;
    append_loop(reduced[dim] ? plan.reduced : plan.kept,
                {input.sizes()[dim], input.strides()[dim], output_strides[dim],
                 subtrahend != nullptr ? subtrahend->strides()[dim] : 0});
  }
  return plan;
}

}  // namespace rushlight
