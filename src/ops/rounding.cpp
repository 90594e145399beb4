#include <cmath>

#include "core/fail.h"
#include "generated/map_function.h"
#include "generated/rounding_parts.h"
#include "ops/map.h"
#include "ops/operands.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

bool is_whole(const Operand& operand) {
  const NumberKind kind =
      operand.is_tensor() ? kind_of(operand.tensor().dtype()) : operand.scalar().kind();
  return kind <= NumberKind::Integer;
}

/// Looking into a GPU's memory would cost more than the division, so there a zero gives zero.
bool is_known_to_hold_zero(const Operand& divisor) {
  if (!divisor.is_tensor()) return divisor.scalar() == 0;
  return divisor.tensor().is_cpu() && !divisor.tensor().all().item<bool>();
}

void check_division(const Operand& self, const Operand& other) {
  if (!is_whole(self) || !is_whole(other)) return;
  check_numbers_fit(self, other);
  if (self.is_tensor() && self.tensor().numel() == 0) return;
  if (is_known_to_hold_zero(other)) {
    fail("ZeroDivisionError: other holds a zero; expected integer divisors that are not zero");
  }
}

}  // namespace

Tensor round_decimals_mapped(const MapRequest& request, const Tensor& self, std::int64_t decimals) {
  const double power = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Scalar up = decimals > 0 ? power : 1;
  const Scalar down = decimals < 0 ? power : 1;
  return request.run(MapFunction::RoundScaled,
                     {{"input", self}, {"up", up, kParameter}, {"down", down, kParameter}});
}

void floor_divide_check(const Operand& self, const Operand& other) { check_division(self, other); }

void trunc_divide_check(const Operand& self, const Operand& other) { check_division(self, other); }

void remainder_check(const Operand& self, const Operand& other) {
  check_either_is_tensor(self, other);
  check_division(self, other);
}

void fmod_check(const Tensor& self, const Operand& other) { check_division(self, other); }

}  // namespace rushlight::ops
