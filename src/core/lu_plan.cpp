#include "core/plans/lu.h"

namespace rushlight {

LuPlan LuPlan::members(std::int64_t begin, std::int64_t end) const {
  LuPlan part = *this;
  if (end - begin == batch()) return part;
  for (Tensor* tensor : {&part.a, &part.info, &part.factors, &part.pivots, &part.x, &part.b,
                         &part.determinant, &part.logarithm}) {
    if (tensor->defined()) *tensor = section(*tensor, kBatchDim, begin, end);
  }
  return part;
}

void LuPlan::copy_right_sides(const Tensor& destination) const {
  if (goal == LuGoal::Solution) return copy_elements(destination, b);
  const IntArrayRef strides = destination.strides();
  fill_elements(destination, 0);
  fill_elements(restride(destination, {batch(), rows()},
                         {strides[kBatchDim], strides[kRowDim] + strides[kColumnDim]},
                         destination.storage_offset()),
                1);
}

}  // namespace rushlight
