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

std::array<TensorSpec, 2> with_integers(const Tensor& input, std::int64_t dim) {
  return {scan_spec(input, dim, input.dtype()), scan_spec(input, dim, kLong)};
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

TensorSpec cumprod_meta(const Tensor& self, std::int64_t dim, std::optional<ScalarType> dtype) {
  return total_spec(self, dim, dtype);
}
void cumprod_kernel(const Tensor& out, const Tensor& self, std::int64_t dim,
                    std::optional<ScalarType> /*dtype*/) {
  run({.scan = Scan::Product}, out, self, dim);
}

std::array<TensorSpec, 2> cummax_meta(const Tensor& self, std::int64_t dim) {
  return with_integers(self, dim);
}
void cummax_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                   std::int64_t dim) {
  run({.scan = Scan::Max, .integers = elements_of(indices).data}, values, self, dim);
}

std::array<TensorSpec, 2> cummin_meta(const Tensor& self, std::int64_t dim) {
  return with_integers(self, dim);
}
void cummin_kernel(const Tensor& values, const Tensor& indices, const Tensor& self,
                   std::int64_t dim) {
  run({.scan = Scan::Min, .integers = elements_of(indices).data}, values, self, dim);
}

TensorSpec logcumsumexp_meta(const Tensor& self, std::int64_t dim) {
  return scan_spec(self, dim, self.dtype());
}
void logcumsumexp_kernel(const Tensor& out, const Tensor& self, std::int64_t dim) {
  run({.scan = Scan::LogSumExp}, out, self, dim);
}

std::array<TensorSpec, 2> recurrence_meta(const Tensor& factors, const Tensor& terms,
                                          std::int64_t dim, bool /*from_end*/) {
  check_twins({"terms", terms}, {"factors", factors});
  return with_integers(terms, dim);
}
void recurrence_kernel(const Tensor& fraction, const Tensor& exponent, const Tensor& factors,
                       const Tensor& terms, std::int64_t dim, bool from_end) {
  const Tensor plain_factors = plain_contiguous(factors);
  run({.scan = Scan::Recurrence,
       .reverse = from_end,
       .factors = elements_of(plain_factors).data,
       .integers = elements_of(exponent).data},
      fraction, terms, dim);
}

}  // namespace rushlight::ops
