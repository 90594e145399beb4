#include "core/backend.h"
#include "core/fail.h"
#include "core/plans/scan.h"
#include "generated/scans_parts.h"
#include "ops/lines.h"

namespace rushlight::ops {
namespace {

TensorSpec scan_spec(const Tensor& input, std::int64_t dim, ScalarType dtype) {
  wrap_dim(dim, input.dim());
  return {input.sizes(), dtype, input.device()};
}

TensorSpec total_spec(const Tensor& self, std::int64_t dim, std::optional<ScalarType> dtype) {
  if (dtype == kBool)
    fail<NotImplementedError>("the result has dtype bool; expected a numeric one");
  const ScalarType natural = kind_of(self.dtype()) <= NumberKind::Integer ? kLong : self.dtype();
  TensorSpec spec = scan_spec(self, dim, dtype.value_or(natural));
  // In place, narrow integers keep their dtype.
  spec.converts = !dtype;
  return spec;
}

/// `plan` has all that does not follow from the other arguments.
void run(ScanPlan plan, const Tensor& out, const Tensor& self, std::int64_t dim) {
  const Tensor input = plain_input(self, out.dtype());
  plan.lines = lines_along(out, dim);
  plan.output = elements_of(out);
  plan.input = elements_of(input);
  if (plan.scan == Scan::Sum && out.is_complex()) {
    plan.lines.inner *= 2;
    plan.output.dtype = to_real(plan.output.dtype);
    plan.input.dtype = to_real(plan.input.dtype);
  }
  backend_of(out).scan(plan);
}

}  // namespace

TensorSpec cumsum_meta(const Tensor& self, std::int64_t dim, std::optional<ScalarType> dtype) {
  return total_spec(self, dim, dtype);
}
void cumsum_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                   std::optional<ScalarType> /*dtype*/) {
  run({.scan = Scan::Sum}, out, self, dim);
}

TensorSpec cumsum_from_end_meta(const Tensor& self, std::int64_t dim) {
  return scan_spec(self, dim, self.dtype());
}
void cumsum_from_end_kernel(const Tensor& out, const Tensor& self, std::int64_t dim) {
  run({.scan = Scan::Sum, .reverse = true}, out, self, dim);
}

}  // namespace rushlight::ops
