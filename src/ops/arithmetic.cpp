#include <numbers>

#include "core/fail.h"
#include "generated/arithmetic_parts.h"
#include "generated/map_function.h"
#include "ops/map.h"
#include "ops/operands.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {

Tensor add_factor_first_composite(const Tensor& self, const Scalar& alpha, const Tensor& other) {
  return add(self, other, alpha);
}

Tensor sub_factor_first_composite(const Tensor& self, const Scalar& alpha, const Tensor& other) {
  return sub(self, other, alpha);
}

Tensor addcmul_factor_first_composite(const Tensor& self, const Scalar& value,
                                      const Tensor& tensor1, const Tensor& tensor2) {
  return addcmul(self, tensor1, tensor2, value);
}

Tensor addcdiv_factor_first_composite(const Tensor& self, const Scalar& value,
                                      const Tensor& tensor1, const Tensor& tensor2) {
  return addcdiv(self, tensor1, tensor2, value);
}

Tensor rsub_composite(const Tensor& self, const Operand& other, const Scalar& alpha) {
  return sub(other, self, alpha);
}

Tensor div_rounded_composite(const Operand& self, const Operand& other,
                             std::optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return div(self, other);
  if (rounding_mode == "floor") return floor_divide(self, other);
  if (rounding_mode == "trunc") return _trunc_divide(self, other);
  fail("rounding_mode is '{}'; expected None, 'trunc' or 'floor'", *rounding_mode);
}

Tensor true_divide_composite(const Operand& self, const Operand& other) { return div(self, other); }

Tensor positive_composite(const Tensor& self) {
  if (self.dtype() == kBool) fail<NotImplementedError>("input has dtype bool; expected numbers");
  return self;
}

Tensor sign_mapped(const MapRequest& request, const Tensor& self) {
  return request.run(MapFunction::Sgn, {{"input", self}});
}

Tensor conj_physical_mapped(const MapRequest& request, const Tensor& self) {
  if (!self.is_complex()) return request.deliver(self);
  return request.run(MapFunction::Copy, {{"input", self.conj()}});
}

void complex_check(const Tensor& real, const Tensor& imag) {
  check_same_dtype({"imag", imag}, {"real", real});
}

Tensor deg2rad_mapped(const MapRequest& request, const Tensor& self) {
  return request.run(MapFunction::Mul,
                     {{"input", self}, {"factor", std::numbers::pi / 180, kParameter}});
}

Tensor rad2deg_mapped(const MapRequest& request, const Tensor& self) {
  return request.run(MapFunction::Mul,
                     {{"input", self}, {"factor", 180 / std::numbers::pi, kParameter}});
}

void lerp_check(const Tensor& self, const Tensor& end, const Operand& weight) {
  check_same_dtype({"end", end}, {"input", self});
  if (weight.is_tensor() && weight.tensor().dim() > 0) {
    check_same_dtype({"weight", weight.tensor()}, {"input", self});
  }
  check_dtype("input", self.dtype(), kInexactDTypes);
}

}  // namespace rushlight::ops
