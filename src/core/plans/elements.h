#pragma once

#include <cstddef>

#include "rushlight/dtype.h"

namespace rushlight {

/// The elements of a tensor as a kernel reaches them.
struct Elements {
  /// The first element's address on the device, aligned to the element's size on a GPU and to the
  /// size of its real part on the CPU.
  std::byte* data = nullptr;
  ScalarType dtype = kFloat;
  /// The values are the conjugates, or the negatives, of what is in memory.
  bool conj = false;
  bool neg = false;
};

}  // namespace rushlight
