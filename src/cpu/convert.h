#pragma once

#include <cstdint>

#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

/// Converts contiguous elements by the rules of `MapPlan`. The two ranges do not overlap.
using Converter = void (*)(void* destination, const void* source, std::int64_t count);

RUSHLIGHT_FOR_EACH_SET(Converter find_converter(ScalarType from, ScalarType to));

inline Converter find_converter(ScalarType from, ScalarType to) {
  return RUSHLIGHT_CHOSEN(find_converter)(from, to);
}

}  // namespace rushlight::cpu
