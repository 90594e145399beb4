#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/instruction_set.h"

namespace rushlight::cpu {

/// One dimension of a copy. The strides are in elements.
struct CopyAxis {
  std::int64_t count = 1;
  std::int64_t destination_stride = 0;
  std::int64_t source_stride = 0;
};

/// Copies the bits of a two-dimensional array of elements, which need no alignment. It is fastest
/// if the destination is contiguous along `inner`.
using StridedCopy = void (*)(std::byte* destination, const std::byte* source, CopyAxis inner,
                             CopyAxis outer);

RUSHLIGHT_FOR_EACH_SET(StridedCopy find_strided_copy(std::int64_t element_size));

inline StridedCopy find_strided_copy(std::int64_t element_size) {
  return RUSHLIGHT_CHOSEN(find_strided_copy)(element_size);
}

}  // namespace rushlight::cpu
