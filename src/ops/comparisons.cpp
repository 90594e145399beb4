#include <limits>

#include "core/fail.h"
#include "generated/comparisons_parts.h"
#include "generated/map_function.h"
#include "ops/map.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool holds_whole_numbers(const Tensor& tensor) {
  return kind_of(tensor.dtype()) <= NumberKind::Integer;
}

/// The result of a test that the dtype alone decides.
Tensor uniform_mask(const Tensor& self, bool truth) {
  Tensor mask = allocate_tensor(self.sizes(), strides_like(self), kBool, self.device());
  fill_elements(mask, truth);
  return mask;
}

Tensor equals_infinity(const MapRequest& request, const Tensor& self, double infinity) {
  if (holds_whole_numbers(self)) return request.deliver(uniform_mask(self, false));
  return request.run(MapFunction::Eq, {{"input", self}, {"infinity", infinity, kParameter}});
}

void check_tolerance(const char* name, double value) {
  if (!(value >= 0)) fail("{} is {}; expected a tolerance of at least zero", name, value);
}

/// The distance is taken exactly, since floating-point numbers do not tell large integers apart.
Tensor integers_are_close(const Tensor& self, const Tensor& other, double rtol, double atol) {
  const Tensor distance = self.maximum(other).to(kUInt64) - self.minimum(other).to(kUInt64);
  return distance <= other.to(get_default_dtype()).abs() * rtol + atol;
}

/// At most `count` of the tensor's first elements.
Tensor leading_corner(const Tensor& tensor, std::int64_t count) {
  DimVector sizes = tensor.sizes();
  for (std::size_t dim = sizes.size(); dim-- > 0;) {
    sizes[dim] = std::min(sizes[dim], count);
    count /= sizes[dim];
  }
  return restride(tensor, sizes, tensor.strides(), tensor.storage_offset());
}

bool all_equal(const Tensor& self, const Tensor& other) {
  return (self == other).all().item<bool>();
}

}  // namespace

Tensor logical_not_mapped(const MapRequest& request, const Tensor& self) {
  return request.run(MapFunction::Eq, {{"input", self}, {"zero", false, kParameter}});
}

Tensor isnan_mapped(const MapRequest& request, const Tensor& self) {
  if (holds_whole_numbers(self)) return uniform_mask(self, false);
  return request.run(MapFunction::Ne, {{"input", self}, {"input", self}});
}

Tensor isinf_mapped(const MapRequest& request, const Tensor& self) {
  if (holds_whole_numbers(self)) return uniform_mask(self, false);
  return request.run(MapFunction::IsInfinite, {{"input", self}});
}

Tensor isfinite_mapped(const MapRequest& request, const Tensor& self) {
  if (holds_whole_numbers(self)) return uniform_mask(self, true);
  return request.run(MapFunction::IsFinite, {{"input", self}});
}

Tensor isposinf_mapped(const MapRequest& request, const Tensor& self) {
  return equals_infinity(request, self, kInfinity);
}

Tensor isneginf_mapped(const MapRequest& request, const Tensor& self) {
  return equals_infinity(request, self, -kInfinity);
}

Tensor isreal_composite(const Tensor& self) {
  return self.is_complex() ? self.imag() == 0 : uniform_mask(self, true);
}

Tensor isclose_mapped(const MapRequest& request, const Tensor& self, const Tensor& other,
                      double rtol, double atol, bool equal_nan) {
  check_same_dtype({"other", other}, {"input", self});
  check_tolerance("rtol", rtol);
  check_tolerance("atol", atol);
  if (holds_whole_numbers(self)) return integers_are_close(self, other, rtol, atol);
  return request.run(MapFunction::IsNear, {{"input", self},
                                           {"other", other},
                                           {"rtol", rtol, kParameter},
                                           {"atol", atol, kParameter},
                                           {"equal_nan", equal_nan, kParameter}});
}

bool allclose_composite(const Tensor& self, const Tensor& other, double rtol, double atol,
                        bool equal_nan) {
  return self.isclose(other, rtol, atol, equal_nan).all().item<bool>();
}

bool equal_composite(const Tensor& self, const Tensor& other) {
  check_same_device({"other", other}, {"input", self});
  if (self.sizes() != other.sizes()) return false;
  // Tensors that differ mostly do so from the start. A GPU would lose more by waiting twice.
  constexpr std::int64_t kGlance = 1024;
  if (self.is_cpu() && self.numel() > 16 * kGlance &&
      !all_equal(leading_corner(self, kGlance), leading_corner(other, kGlance))) {
    return false;
  }
  return all_equal(self, other);
}

}  // namespace rushlight::ops
