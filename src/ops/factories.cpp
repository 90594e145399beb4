#include <algorithm>

#include "core/backend.h"
#include "core/fail.h"
#include "generated/factories_parts.h"
#include "ops/checks.h"
#include "ops/matrix_batches.h"
#include "ops/memory_format.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

TensorSpec spec_from(IntArrayRef size, const TensorOptions& options) {
  return {size, options.dtype(), options.device()};
}

/// What `options` leave open is taken from `self`.
TensorOptions options_like(const Tensor& self, const TensorOptions& options) {
  return options.dtype(options.dtype_opt().value_or(self.dtype()))
      .device(options.device_opt().value_or(self.device()));
}

TensorSpec spec_like(const Tensor& self, const TensorOptions& options,
                     std::optional<MemoryFormat> memory_format) {
  const TensorOptions chosen = options_like(self, options);
  return {self.sizes(), strides_of_copy(self, memory_format), chosen.dtype(), chosen.device()};
}

TensorSpec checked_for_fill(const TensorSpec& spec, const Scalar& value) {
  check_fill_value(value, spec.dtype);
  return spec;
}

}  // namespace

TensorSpec empty_meta(IntArrayRef size, const TensorOptions& options,
                      std::optional<MemoryFormat> memory_format) {
  if (!memory_format) return spec_from(size, options);
  return {size, strides_in(*memory_format, size), options.dtype(), options.device()};
}
void empty_kernel(const Tensor&, IntArrayRef, const TensorOptions&, std::optional<MemoryFormat>) {}

Tensor empty_permuted_composite(IntArrayRef size, IntArrayRef physical_layout,
                                const TensorOptions& options) {
  DimVector order = physical_layout;
  std::ranges::reverse(order);
  if (order.size() != size.size() ||
      std::ranges::any_of(order, [](std::int64_t dim) { return dim < 0; })) {
    fail("physical_layout is {}; expected each dimension of shape {}, counted from 0",
         physical_layout, size);
  }
  checked_numel(size);
  wrap_dims(order, std::ssize(size));
  return empty_strided(size, dense_strides(size, order), options);
}

TensorSpec empty_strided_meta(IntArrayRef size, IntArrayRef stride, const TensorOptions& options) {
  return {size, stride, options.dtype(), options.device()};
}
void empty_strided_kernel(const Tensor&, IntArrayRef, IntArrayRef, const TensorOptions&) {}

TensorSpec empty_like_meta(const Tensor& self, const TensorOptions& options,
                           std::optional<MemoryFormat> memory_format) {
  return spec_like(self, options, memory_format);
}
void empty_like_kernel(const Tensor&, const Tensor&, const TensorOptions&,
                       std::optional<MemoryFormat>) {}

TensorSpec full_meta(IntArrayRef size, const Scalar& fill_value, const TensorOptions& options) {
  const ScalarType dtype = options.dtype_opt().value_or(default_dtype_for(fill_value.kind()));
  return checked_for_fill({size, dtype, options.device()}, fill_value);
}
void full_kernel(const Tensor& out, IntArrayRef, const Scalar& fill_value, const TensorOptions&) {
  fill_elements(out, fill_value);
}

TensorSpec full_like_meta(const Tensor& self, const Scalar& fill_value,
                          const TensorOptions& options, std::optional<MemoryFormat> memory_format) {
  return checked_for_fill(spec_like(self, options, memory_format), fill_value);
}
void full_like_kernel(const Tensor& out, const Tensor&, const Scalar& fill_value,
                      const TensorOptions&, std::optional<MemoryFormat>) {
  fill_elements(out, fill_value);
}

TensorSpec zeros_meta(IntArrayRef size, const TensorOptions& options) {
  return spec_from(size, options);
}
void zeros_kernel(const Tensor& out, IntArrayRef, const TensorOptions&) { fill_elements(out, 0); }

TensorSpec zeros_like_meta(const Tensor& self, const TensorOptions& options,
                           std::optional<MemoryFormat> memory_format) {
  return spec_like(self, options, memory_format);
}
void zeros_like_kernel(const Tensor& out, const Tensor&, const TensorOptions&,
                       std::optional<MemoryFormat>) {
  fill_elements(out, 0);
}

TensorSpec ones_meta(IntArrayRef size, const TensorOptions& options) {
  return spec_from(size, options);
}
void ones_kernel(const Tensor& out, IntArrayRef, const TensorOptions&) { fill_elements(out, 1); }

TensorSpec ones_like_meta(const Tensor& self, const TensorOptions& options,
                          std::optional<MemoryFormat> memory_format) {
  return spec_like(self, options, memory_format);
}
void ones_like_kernel(const Tensor& out, const Tensor&, const TensorOptions&,
                      std::optional<MemoryFormat>) {
  fill_elements(out, 1);
}

Tensor scalar_tensor_composite(const Scalar& s, const TensorOptions& options) {
  return full({}, s, options.dtype(options.dtype()));
}

Tensor new_empty_composite(const Tensor& self, IntArrayRef size, const TensorOptions& options) {
  return empty(size, options_like(self, options));
}

Tensor new_empty_strided_composite(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                                   const TensorOptions& options) {
  return empty_strided(size, stride, options_like(self, options));
}

Tensor new_full_composite(const Tensor& self, IntArrayRef size, const Scalar& fill_value,
                          const TensorOptions& options) {
  return full(size, fill_value, options_like(self, options));
}

Tensor new_zeros_composite(const Tensor& self, IntArrayRef size, const TensorOptions& options) {
  const Layout layout = options.layout_opt().value_or(self.layout());
  return zeros(size, options_like(self, options).layout(layout));
}

Tensor new_ones_composite(const Tensor& self, IntArrayRef size, const TensorOptions& options) {
  return ones(size, options_like(self, options));
}

TensorSpec eye_meta(std::int64_t n, std::int64_t m, const TensorOptions& options) {
  return spec_from({n, m}, options);
}
void eye_kernel(const Tensor& out, std::int64_t, std::int64_t, const TensorOptions&) {
  fill_identity(out);
}

Tensor eye_square_composite(std::int64_t n, const TensorOptions& options) {
  return eye(n, n, options);
}

}  // namespace rushlight::ops
