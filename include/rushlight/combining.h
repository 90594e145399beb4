#pragma once

// The dtype and the shape in which operands are combined, without combining them.

#include <cstdint>
#include <vector>

#include "rushlight/array_ref.h"
#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// The dtype of `first + second`.
RUSHLIGHT_API ScalarType result_type(const Operand& first, const Operand& second);

/// The shape to which all of these broadcast.
RUSHLIGHT_API std::vector<std::int64_t> broadcast_shapes(ArrayRef<IntArrayRef> shapes);

}  // namespace rushlight
