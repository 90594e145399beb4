#include <algorithm>

#include "core/backend.h"
#include "core/fail.h"
#include "generated/factories_parts.h"
#include "ops/checks.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

TensorSpec spec_from(IntArrayRef size, const TensorOptions& options) {
  return {size, options.dtype(), options.device()};
}

TensorSpec spec_like(const Tensor& self, const TensorOptions& options) {
  return {self.sizes(), strides_like(self), options.dtype_opt().value_or(self.dtype()),
          options.device_opt().value_or(self.device())};
}

TensorSpec checked_for_fill(const TensorSpec& spec, const Scalar& value) {
  check_fill_value(value, spec.dtype);
  return spec;
}

}  // namespace

TensorSpec empty_meta(IntArrayRef size, const TensorOptions& options) {
  return spec_from(size, options);
}
void empty_kernel(const Tensor&, IntArrayRef, const TensorOptions&) {}

TensorSpec empty_strided_meta(IntArrayRef size, IntArrayRef stride, const TensorOptions& options) {
  return {size, stride, options.dtype(), options.device()};
}
void empty_strided_kernel(const Tensor&, IntArrayRef, IntArrayRef, const TensorOptions&) {}

TensorSpec empty_like_meta(const Tensor& self, const TensorOptions& options) {
  return spec_like(self, options);
}
void empty_like_kernel(const Tensor&, const Tensor&, const TensorOptions&) {}

TensorSpec full_meta(IntArrayRef size, const Scalar& fill_value, const TensorOptions& options) {
  const ScalarType dtype = options.dtype_opt().value_or(default_dtype_for(fill_value.kind()));
  return checked_for_fill({size, dtype, options.device()}, fill_value);
}
void full_kernel(const Tensor& out, IntArrayRef, const Scalar& fill_value, const TensorOptions&) {
  fill_elements(out, fill_value);
}

TensorSpec full_like_meta(const Tensor& self, const Scalar& fill_value,
                          const TensorOptions& options) {
  return checked_for_fill(spec_like(self, options), fill_value);
}
void full_like_kernel(const Tensor& out, const Tensor&, const Scalar& fill_value,
                      const TensorOptions&) {
  fill_elements(out, fill_value);
}

TensorSpec zeros_meta(IntArrayRef size, const TensorOptions& options) {
  return spec_from(size, options);
}
void zeros_kernel(const Tensor& out, IntArrayRef, const TensorOptions&) { fill_elements(out, 0); }

TensorSpec zeros_like_meta(const Tensor& self, const TensorOptions& options) {
  return spec_like(self, options);
}
void zeros_like_kernel(const Tensor& out, const Tensor&, const TensorOptions&) {
  fill_elements(out, 0);
}

TensorSpec ones_meta(IntArrayRef size, const TensorOptions& options) {
  return spec_from(size, options);
}
void ones_kernel(const Tensor& out, IntArrayRef, const TensorOptions&) { fill_elements(out, 1); }

TensorSpec ones_like_meta(const Tensor& self, const TensorOptions& options) {
  return spec_like(self, options);
}
void ones_like_kernel(const Tensor& out, const Tensor&, const TensorOptions&) {
  fill_elements(out, 1);
}

TensorSpec eye_meta(std::int64_t n, std::int64_t m, const TensorOptions& options) {
  return spec_from({n, m}, options);
}
void eye_kernel(const Tensor& out, std::int64_t, std::int64_t, const TensorOptions&) {
  fill_elements(out, 0);
  fill_elements(alias(out).diagonal(), 1);
}

Tensor eye_square_composite(std::int64_t n, const TensorOptions& options) {
  return eye(n, n, options);
}

}  // namespace rushlight::ops
