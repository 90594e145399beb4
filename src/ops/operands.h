#pragma once

// Checks that several element-wise operators make of their operands.

#include "ops/checks.h"

namespace rushlight::ops {

void check_either_is_tensor(const Operand& self, const Operand& other);

/// For operators under which integers do not wrap: throws if one operand is a number that no
/// integer type holds together with the elements of the other.
void check_numbers_fit(const Operand& self, const Operand& other);

void check_same_dtype(Named argument, Named reference);

}  // namespace rushlight::ops
