#include <limits>

#include "core/fail.h"
#include "core/trace_hook.h"
#include "generated/map_function.h"
#include "generated/selection_parts.h"
#include "ops/map.h"
#include "ops/operands.h"
#include "rushlight/generated/functions.h"

namespace rushlight::ops {
namespace {

/// The number as an element of `dtype` would hold it.
Scalar as_element(const Scalar& value, ScalarType dtype) {
  check_fill_value(value, dtype);
  std::complex<double> element;
  value.store(&element, dtype);
  return Scalar::load(&element, dtype);
}

Tensor clamp_between(const MapRequest& request, const Tensor& self,
                     const std::optional<Operand>& min, const std::optional<Operand>& max) {
  const MapInput input("input", self);
  if (min && max) return request.run(MapFunction::Confine, {input, {"min", *min}, {"max", *max}});
  if (min) return request.run(MapFunction::Maximum, {input, {"min", *min}});
  if (max) return request.run(MapFunction::Minimum, {input, {"max", *max}});
  return request.run(MapFunction::Copy, {input});
}

void check_has_bound(bool has_bound) {
  if (!has_bound) fail("min and max are both None; expected at least one bound");
}

/// An integer beyond the elements' range is no bound on its own side, and an error on the other.
std::optional<Operand> effective_bound(const Tensor& self, const std::optional<Scalar>& bound,
                                       bool is_lower) {
  if (!bound) return std::nullopt;
  const ScalarType dtype = promoted_dtype({{"input", self}, {"bound", Operand(*bound)}});
  if (kind_of(dtype) != NumberKind::Integer || bound->fits(dtype)) return Operand(*bound);
  if ((bound->toDouble() < 0) != is_lower) bound->check_fits(dtype);
  return std::nullopt;
}

Tensor extreme_number(const MapRequest& request, const Tensor& self, const Tensor& other,
                      MapFunction of_floats, MapFunction of_integers) {
  const bool has_floats = self.is_floating_point() || other.is_floating_point();
  return request.run(has_floats ? of_floats : of_integers, {{"input", self}, {"other", other}});
}

double largest_finite(ScalarType dtype) {
  switch (to_real(dtype)) {
    case kHalf: return 0x1.ffcp15;
    case kBFloat16: return 0x1.fep127;
    case kFloat: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

}  // namespace

Tensor where_mapped(const MapRequest& request, const Tensor& condition, const Operand& self,
                    const Operand& other) {
  // PyTorch still takes the bytes that once were its masks.
  if (condition.dtype() != kByte) check_is_mask({"condition", condition});
  const MapInput inputs[] = {
      {"condition", condition, kParameter}, {"input", self}, {"other", other}};
  for (const Operand* operand : {&self, &other}) {
    if (operand->is_tensor() || operand->scalar().kind() != NumberKind::Integer) continue;
    const ScalarType dtype = promoted_dtype(inputs);
    if (kind_of(dtype) == NumberKind::Integer) check_fill_value(operand->scalar(), dtype);
  }
  return request.run(MapFunction::Choose, inputs);
}

std::vector<Tensor> where_positions_composite(const Tensor& condition) {
  return nonzero_numpy(condition);
}

Tensor masked_fill_mapped(const MapRequest& request, const Tensor& self, const Tensor& mask,
                          const Operand& value) {
  check_is_mask({"mask", mask});
  MapRequest copy = request;
  copy.rules.row_major = true;
  const auto fill_with = [&](const auto& element) {
    return copy.run(MapFunction::Choose,
                    {{"mask", mask, kParameter}, {"value", element, kParameter}, {"input", self}});
  };
  if (!value.is_tensor()) return fill_with(as_element(value.scalar(), self.dtype()));
  const Tensor& given = value.tensor();
  check_rank({"value", given}, 0);
  if (given.is_cpu() && !is_traced_variable(given))
    return fill_with(as_element(given.item(), self.dtype()));
  if (given.is_complex() && !self.is_complex()) {
    fail<DTypeError>("value has dtype {}; expected a real one for {} elements", given.dtype(),
                     self.dtype());
  }
  // A copy, since the value may be one of the elements that are overwritten.
  return fill_with(given.to(self.device(), self.dtype(), /*non_blocking=*/false,
                            /*copy=*/request.out != nullptr));
}

Tensor fmax_mapped(const MapRequest& request, const Tensor& self, const Tensor& other) {
  return extreme_number(request, self, other, MapFunction::MaximumNumber, MapFunction::Maximum);
}

Tensor fmin_mapped(const MapRequest& request, const Tensor& self, const Tensor& other) {
  return extreme_number(request, self, other, MapFunction::MinimumNumber, MapFunction::Minimum);
}

Tensor clamp_mapped(const MapRequest& request, const Tensor& self, OptionalRef<Tensor> min,
                    OptionalRef<Tensor> max) {
  check_has_bound(min.has_value() || max.has_value());
  const auto as_operand = [](OptionalRef<Tensor> bound) {
    return bound.has_value() ? std::optional(Operand(*bound)) : std::nullopt;
  };
  return clamp_between(request, self, as_operand(min), as_operand(max));
}

Tensor clamp_numbers_mapped(const MapRequest& request, const Tensor& self,
                            const std::optional<Scalar>& min, const std::optional<Scalar>& max) {
  check_has_bound(min || max);
  const auto is_fractional = [](const std::optional<Scalar>& bound) {
    return bound && bound->kind() > NumberKind::Integer;
  };
  if (is_fractional(min) || is_fractional(max)) return clamp_between(request, self, min, max);
  return clamp_between(request, self, effective_bound(self, min, /*is_lower=*/true),
                       effective_bound(self, max, /*is_lower=*/false));
}

Tensor clamp_min_mapped(const MapRequest& request, const Tensor& self, const Tensor& min) {
  return clamp_between(request, self, min, std::nullopt);
}

Tensor clamp_min_number_mapped(const MapRequest& request, const Tensor& self, const Scalar& min) {
  return clamp_numbers_mapped(request, self, min, std::nullopt);
}

Tensor clamp_max_mapped(const MapRequest& request, const Tensor& self, const Tensor& max) {
  return clamp_between(request, self, std::nullopt, max);
}

Tensor clamp_max_number_mapped(const MapRequest& request, const Tensor& self, const Scalar& max) {
  return clamp_numbers_mapped(request, self, std::nullopt, max);
}

void heaviside_check(const Tensor& self, const Tensor& values) {
  check_same_dtype({"values", values}, {"input", self});
}

Tensor nan_to_num_mapped(const MapRequest& request, const Tensor& self, std::optional<double> nan,
                         std::optional<double> posinf, std::optional<double> neginf) {
  if (kind_of(self.dtype()) <= NumberKind::Integer) {
    return request.run(MapFunction::Copy, {{"input", self}});
  }
  const double largest = largest_finite(self.dtype());
  return request.run(MapFunction::ReplaceNonFinite,
                     {{"input", self},
                      {"nan", nan.value_or(0), kParameter},
                      {"posinf", posinf.value_or(largest), kParameter},
                      {"neginf", neginf.value_or(-largest), kParameter}});
}

}  // namespace rushlight::ops
