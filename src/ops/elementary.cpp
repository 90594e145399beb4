#include <cmath>
#include <limits>

#include "core/fail.h"
#include "generated/elementary_parts.h"
#include "generated/map_function.h"
#include "ops/conversions.h"
#include "ops/map.h"
#include "ops/operands.h"
#include "ops/two_words.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// The function of one argument that is this power in `dtype`, if there is one.
std::optional<MapFunction> function_for_power(long double exponent, ScalarType dtype) {
  if (kind_of(dtype) < NumberKind::Floating) return std::nullopt;
  if (exponent == 0.5) return MapFunction::Sqrt;
  if (exponent == -0.5) return MapFunction::Rsqrt;
  if (exponent == -1) return MapFunction::Reciprocal;
  if (is_complex(dtype)) return std::nullopt;
  if (exponent == 3) return MapFunction::Cube;
  if (exponent == -2) return MapFunction::InverseSquare;
  return std::nullopt;
}

Tensor general_power(const MapRequest& request, const Operand& base, const Operand& exponent,
                     const Scalar& exponent_low = 0) {
  return request.run(MapFunction::Power,
                     {{"input", base}, {"exponent", exponent}, {"low", exponent_low, kParameter}});
}

/// The exponent is a real number, and `dtype` is the result's.
Tensor power_by_number(const MapRequest& request, const Tensor& base, const Scalar& exponent,
                       ScalarType dtype) {
  const long double value = exactly(exponent);
  if (value < 0 && kind_of(dtype) < NumberKind::Floating) {
    fail("exponent is {}; expected none below zero for {} tensors", exponent, base.dtype());
  }
  if (dtype == base.dtype()) {
    if (value == 2) return request.run(MapFunction::Mul, {{"input", base}, {"input", base}});
    if (const auto function = function_for_power(value, dtype)) {
      return request.run(*function, {{"input", base}});
    }
  }
  if (!is_floating_point(dtype)) return general_power(request, base, exponent);
  if (value == 1)
    return request.run(MapFunction::Mul, {{"input", base}, {"exponent", Operand(exponent)}});
  const TwoWords words(value);
  return general_power(request, base, words.high, words.low);
}

/// The base is a real number. Its logarithm is taken here, once and before it is rounded.
Tensor power_of_number(const MapRequest& request, const Scalar& base, const Tensor& exponent) {
  const long double logarithm = std::log(exactly(base));
  if (!std::isnormal(logarithm)) return general_power(request, base, exponent);
  const TwoWords words(logarithm);
  return request.run(
      MapFunction::PowerOfKnownBase,
      {{"exponent", exponent}, {"input", Operand(words.high)}, {"low", words.low, kParameter}});
}

Tensor converted(const Operand& operand, ScalarType dtype) {
  return operand.is_tensor() ? operand.tensor().to(dtype) : Tensor();
}

}  // namespace

Tensor pow_mapped(const MapRequest& request, const Operand& self, const Operand& exponent) {
  check_either_is_tensor(self, exponent);
  if (self.is_tensor() && exponent.is_tensor()) return general_power(request, self, exponent);
  const ScalarType dtype = promoted_dtype({{"input", self}, {"exponent", exponent}});
  if (self.is_tensor() && exponent.scalar().kind() != NumberKind::Complex) {
    return power_by_number(request, self.tensor(), exponent.scalar(), dtype);
  }
  if (is_floating_point(dtype)) return power_of_number(request, self.scalar(), exponent.tensor());
  return general_power(request, self, exponent);
}

Tensor square_mapped(const MapRequest& request, const Tensor& self) {
  return power_by_number(request, self, 2, self.dtype() == kBool ? kLong : self.dtype());
}

Tensor float_power_mapped(const MapRequest& request, const Operand& self, const Operand& exponent) {
  const auto is_complex_operand = [](const Operand& operand) {
    return is_complex(operand.is_tensor() ? operand.tensor().dtype() : operand.scalar().type());
  };
  const ScalarType dtype =
      is_complex_operand(self) || is_complex_operand(exponent) ? kComplexDouble : kDouble;
  if (request.out != nullptr) {
    check_dtype(request.form == CallForm::Out ? "out" : "input", request.out->dtype(), {dtype});
  }
  const Tensor base = converted(self, dtype);
  const Tensor power = converted(exponent, dtype);
  return pow_mapped(request, base.defined() ? Operand(base) : self,
                    power.defined() ? Operand(power) : exponent);
}

Tensor logit_mapped(const MapRequest& request, const Tensor& self, std::optional<double> eps) {
  // The limit is found here, since 1 - eps may round to 1.
  const bool clamps = eps && *eps >= 0;
  const Scalar margin = clamps ? *eps : -std::numeric_limits<double>::infinity();
  const Scalar limit = clamps ? std::log(*eps / (1.0L - *eps)) : 0;
  return request.run(MapFunction::LogOdds,
                     {{"input", self}, {"eps", margin, kParameter}, {"limit", limit, kParameter}});
}

void xlogy_check(const Operand& self, const Operand& other) { check_either_is_tensor(self, other); }

}  // namespace rushlight::ops
