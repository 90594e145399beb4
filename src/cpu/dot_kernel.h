#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

/// Contiguous elements, which may stand for their conjugates.
struct DotOperand {
  const std::byte* data;
  bool conj;
};

/// Stores the sum of `count` products in `sum`. Integers wrap.
using DotKernel = void (*)(void* sum, DotOperand x, DotOperand y, std::int64_t count);

RUSHLIGHT_FOR_EACH_SET(DotKernel find_dot_kernel(ScalarType compute));

}  // namespace rushlight::cpu
