#pragma once

#include <type_traits>

#include "rushlight/lanes.h"

namespace rushlight::math {

/// Covers [begin, end) with calls of `visit(first, count)`, where the count is a constant of up to
/// four. Short loops cost the CPU more than their arithmetic, so each serves that many rows.
template <class Visit>
RUSHLIGHT_INLINE void in_bundles(int begin, int end, Visit visit) {
  for (; begin + 4 <= end; begin += 4) visit(begin, std::integral_constant<int, 4>());
  switch (end - begin) {
    case 1: return visit(begin, std::integral_constant<int, 1>());
    case 2: return visit(begin, std::integral_constant<int, 2>());
    case 3: return visit(begin, std::integral_constant<int, 3>());
    default: return;
  }
}

}  // namespace rushlight::math
