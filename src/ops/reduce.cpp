#include "ops/reduce.h"

#include <limits>

#include "core/backend.h"
#include "core/dtypes.h"
#include "core/fail.h"

namespace rushlight::ops {

void check_inexact(const char* name, ScalarType dtype) {
  if (is_integral(dtype)) {
    fail<DTypeError>("{} has dtype {}; expected a floating-point or complex one", name, dtype);
  }
}

void fill_undefined(const Tensor& out) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  fill_elements(out, out.is_complex() ? Scalar(std::complex(kNan, kNan)) : kNan);
}

DimSet reduced_dim(std::optional<std::int64_t> dim, std::int64_t rank) {
  return dim ? wrap_dims(*dim, rank) : DimSet().set();
}

TensorSpec reduced_spec(const Tensor& self, DimSet dims, bool keepdim, ScalarType dtype) {
  DimVector shape;
  for (std::int64_t dim = 0; dim < self.dim(); ++dim) {
    if (!dims[dim] || keepdim) shape.push_back(dims[dim] ? 1 : self.sizes()[dim]);
  }
  return {shape, dtype, self.device()};
}

ScalarType counting_dtype(ScalarType dtype, std::int64_t terms) {
  const ScalarType compute = compute_dtype(dtype);
  if (terms <= std::numeric_limits<std::uint32_t>::max()) return compute;
  if (compute == kFloat) return kDouble;
  return compute == kInt ? kLong : compute;
}

void reduce(Reduction reduction, ArrayRef<const Tensor*> outputs, const Tensor& input, DimSet dims,
            ScalarType compute, double parameter) {
  ReducePlan plan = plan_reduction(outputs, input, dims, compute);
  plan.parameter = parameter;
  run_reduction(input, reduction, plan);
}

}  // namespace rushlight::ops
