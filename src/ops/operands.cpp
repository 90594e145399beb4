#include "ops/operands.h"

#include "core/fail.h"
#include "ops/map.h"

namespace rushlight::ops {

DimVector common_shape(Named first, Named second, std::int64_t dropped) {
  DimVector shape = leading_sizes(first.tensor, dropped);
  if (!broadcast_into(shape, leading_sizes(second.tensor, dropped))) {
    fail<ShapeError>("{} has shape {}; expected {} that broadcasts with that of {}, {}",
                     second.name, second.tensor.sizes(), dropped > 0 ? "a batch" : "one",
                     first.name, first.tensor.sizes());
  }
  return shape;
}

void check_is_mask(Named mask) {
  if (mask.tensor.dtype() != kBool) {
    fail<DTypeError>("{} has dtype {}; expected bool", mask.name, mask.tensor.dtype());
  }
}

void check_either_is_tensor(const Operand& self, const Operand& other) {
  if (!self.is_tensor() && !other.is_tensor()) {
    fail<TypeError>("input and other are the numbers {} and {}; expected at least one tensor",
                    self.scalar(), other.scalar());
  }
}

void check_numbers_fit(const Operand& self, const Operand& other) {
  if (self.is_tensor() && other.is_tensor()) return;
  const ScalarType dtype = promoted_dtype({{"input", self}, {"other", other}});
  if (kind_of(dtype) != NumberKind::Integer) return;
  for (const Operand* operand : {&self, &other}) {
    if (!operand->is_tensor()) operand->scalar().check_fits(dtype == kUInt64 ? kUInt64 : kLong);
  }
}

void check_same_dtype(Named argument, Named reference) {
  if (argument.tensor.dtype() != reference.tensor.dtype()) {
    fail<DTypeError>("{} has dtype {}; expected the same dtype as {}, {}", argument.name,
                     argument.tensor.dtype(), reference.name, reference.tensor.dtype());
  }
}

}  // namespace rushlight::ops
