#pragma once

// What several operators ask of their operands.

#include "core/shapes.h"
#include "ops/checks.h"

namespace rushlight::ops {

/// A 0-d tensor on the CPU goes with tensors on any device, as a number does.
inline bool is_host_number(const Tensor& tensor) { return tensor.dim() == 0 && tensor.is_cpu(); }

/// All sizes but the last `dropped`, which for matrices are two.
inline IntArrayRef leading_sizes(const Tensor& tensor, std::int64_t dropped) {
  return tensor.sizes().slice(0, tensor.dim() - dropped);
}

/// The shape that the two broadcast to, without the last `dropped` dimensions of each.
DimVector common_shape(Named first, Named second, std::int64_t dropped = 0);

void check_is_mask(Named mask);

void check_either_is_tensor(const Operand& self, const Operand& other);

/// For operators under which integers do not wrap: throws if one operand is a number that no
/// integer type holds together with the elements of the other.
void check_numbers_fit(const Operand& self, const Operand& other);

void check_same_dtype(Named argument, Named reference);

}  // namespace rushlight::ops
