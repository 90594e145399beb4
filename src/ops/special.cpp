#include <math.h>  // NOLINT(modernize-deprecated-headers): lgammal_r is POSIX's

#include <numbers>

#include "core/fail.h"
#include "core/shapes.h"
#include "generated/map_function.h"
#include "generated/special_parts.h"
#include "ops/map.h"
#include "ops/operands.h"
#include "ops/two_words.h"
#include "rushlight/operators.h"

namespace rushlight::ops {

Tensor polygamma_mapped(const MapRequest& request, std::int64_t n, const Tensor& self) {
  // Beyond this, float32 cannot tell an odd order from an even one.
  constexpr std::int64_t kHighestOrder = 1 << 23;
  if (n < 0 || n > kHighestOrder) fail("n is {}; expected 0 to {}", n, kHighestOrder);
  if (n < 2) {
    return request.run(n == 0 ? MapFunction::Digamma : MapFunction::Trigamma, {{"input", self}});
  }
  int sign = 0;
  const TwoWords log_factorial(lgammal_r(static_cast<long double>(n + 1), &sign));
  return request.run(MapFunction::HigherPolygamma, {{"input", self},
                                                    {"n", n, kParameter},
                                                    {"high", log_factorial.high, kParameter},
                                                    {"low", log_factorial.low, kParameter}});
}

Tensor polygamma_method_mapped(const MapRequest& request, const Tensor& self, std::int64_t n) {
  return polygamma_mapped(request, n, self);
}

Tensor mvlgamma_composite(const Tensor& self, std::int64_t p) {
  if (p < 1) fail("p is {}; expected at least 1", p);
  if (self.dtype() == kBool || self.is_complex()) {
    fail<DTypeError>("input is {}; expected integers or real numbers", self.dtype());
  }
  if (p == 1) return self.lgamma();
  const ScalarType dtype = self.is_floating_point() ? self.dtype() : get_default_dtype();
  const auto count = static_cast<double>(p);

  // The terms lie along a new first dimension, so that each is computed and added in whole vectors.
  DimVector shape(self.dim() + 1, 1);
  shape[0] = p;
  const Tensor shifts = arange(0, count / 2, 0.5, self.options().dtype(compute_dtype(dtype)));
  const Tensor sum = (self.unsqueeze(0) - shifts.view(shape)).lgamma_().sum(0);
  return sum.add_(count * (count - 1) / 4 * std::log(std::numbers::pi)).to(dtype);
}

void special_xlog1py_check(const Operand& self, const Operand& other) {
  check_either_is_tensor(self, other);
}

void special_zeta_check(const Operand& self, const Operand& other) {
  check_either_is_tensor(self, other);
}

}  // namespace rushlight::ops
