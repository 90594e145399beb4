#include "ops/operands.h"

#include "core/fail.h"
#include "ops/map.h"

namespace rushlight::ops {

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
