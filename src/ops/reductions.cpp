#include "core/backend.h"
#include "core/fail.h"
#include "core/iteration.h"
#include "core/plans/reduce.h"
#include "generated/reductions_parts.h"
#include "ops/checks.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

DimVector reduced_shape(const Tensor& self, DimSet reduced, bool keepdim) {
  DimVector shape;
  for (std::int64_t dim = 0; dim < self.dim(); ++dim) {
    if (!reduced[dim] || keepdim) shape.push_back(reduced[dim] ? 1 : self.sizes()[dim]);
  }
  return shape;
}

}  // namespace

TensorSpec sum_meta(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                    std::optional<ScalarType> dtype) {
  const ScalarType natural = kind_of(self.dtype()) <= NumberKind::Integer ? kLong : self.dtype();
  return {reduced_shape(self, reduced_dims(dim, self.dim()), keepdim), dtype.value_or(natural),
          self.device()};
}

void sum_kernel(const Tensor& out, const Tensor& self, OptionalIntArrayRef dim, bool /*keepdim*/,
                std::optional<ScalarType> /*dtype*/) {
  if (self.numel() == 0) {
    fill_elements(out, 0);
    return;
  }
  // As integers, 0.5 would be false, and so would 1 and -1 together, or 2^32 ones in an int32.
  const bool is_any = out.dtype() == kBool;
  const Tensor terms = is_any ? alias(self).to(kBool) : alias(self);
  const ScalarType compute = is_any ? kLong : compute_dtype(out.dtype());
  backend_of(out).reduce(Reduction::Sum,
                         plan_reduction(out, terms, reduced_dims(dim, self.dim()), compute));
}

Tensor sum_all_composite(const Tensor& self, ScalarType dtype) {
  return self.sum(std::nullopt, false, dtype);
}

Tensor mean_composite(const Tensor& self, OptionalIntArrayRef dim, bool keepdim,
                      std::optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(self.dtype());
  if (kind_of(result) < NumberKind::Floating) {
    fail<DTypeError>("the dtype is {}; expected a floating-point or complex one", result);
  }
  // The sum of half-precision numbers may overflow where their mean does not.
  const Tensor total = self.sum(dim, keepdim, compute_dtype(result));
  const std::int64_t count = total.numel() == 0 ? 0 : self.numel() / total.numel();
  return (total / count).to(result);
}

}  // namespace rushlight::ops
