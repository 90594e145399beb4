#include <complex>
#include <numbers>

#include "core/backend.h"
#include "core/iteration.h"
#include "generated/bits_parts.h"
#include "generated/map_function.h"
#include "ops/map.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

void check_shift(const Operand& self, const Operand& other) {
  check_either_is_tensor(self, other);
  check_numbers_fit(self, other);
}

void map_elements(const Tensor& out, MapFunction function, const Tensor& input) {
  MapPlanner planner(out, compute_dtype(input.dtype()), 1);
  planner.add(input);
  run_map(out, function, planner.finish());
}

}  // namespace

void bitwise_and_check(const Operand& self, const Operand& other) {
  check_either_is_tensor(self, other);
}

void bitwise_or_check(const Operand& self, const Operand& other) {
  check_either_is_tensor(self, other);
}

void bitwise_xor_check(const Operand& self, const Operand& other) {
  check_either_is_tensor(self, other);
}

void bitwise_left_shift_check(const Operand& self, const Operand& other) {
  check_shift(self, other);
}

void bitwise_right_shift_check(const Operand& self, const Operand& other) {
  check_shift(self, other);
}

Tensor bitwise_not_mapped(const MapRequest& request, const Tensor& self) {
  check_dtype("input", self.dtype(), request.rules.dtypes);
  const std::int64_t ones = -1;
  return request.run(MapFunction::BitwiseXor,
                     {{"input", self}, {"ones", Scalar::load(&ones, self.dtype()), kParameter}});
}

Tensor nextafter_mapped(const MapRequest& request, const Tensor& self, const Tensor& other) {
  const ScalarType dtype = promoted_dtype({{"input", self}, {"other", other}});
  MapFunction function = MapFunction::NextFloat;
  if (dtype == kHalf) function = MapFunction::NextFloat16;
  if (dtype == kBFloat16) function = MapFunction::NextBfloat16;
  // Converted first, since a step has no meaning in a wider type.
  return request.run(function, {{"input", self.to(dtype)}, {"other", other.to(dtype)}});
}

Tensor ldexp_mapped(const MapRequest& request, const Tensor& self, const Tensor& other) {
  const std::complex<double> turn_per_unit(0, std::numbers::ln2);
  const Tensor turned = other.is_complex() ? self * exp(other.imag() * turn_per_unit) : self;
  return request.run(MapFunction::TimesPowerOfTwo, {{"input", turned}, {"other", other}});
}

std::array<TensorSpec, 2> frexp_meta(const Tensor& self) {
  const DimVector strides = strides_like(self);
  return {TensorSpec(self.sizes(), strides, self.dtype(), self.device()),
          TensorSpec(self.sizes(), strides, kInt, self.device())};
}

void frexp_kernel(const Tensor& mantissa, const Tensor& exponent, const Tensor& self) {
  map_elements(mantissa, MapFunction::FrexpMantissa, self);
  map_elements(exponent, MapFunction::FrexpExponent, self);
}

}  // namespace rushlight::ops
