#pragma once

#include "rushlight/lanes.h"

namespace rushlight::math {

/// As in PyTorch, a dropped element is multiplied by zero, so infinity and NaN are not hidden.
template <RealLanes V>
RUSHLIGHT_INLINE V scale_kept(const V& x, const V& kept, const V& scale) {
  return x * (kept * scale);
}

}  // namespace rushlight::math
