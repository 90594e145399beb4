#pragma once

#include <cmath>

#include "rushlight/scalar.h"

namespace rushlight::ops {

/// A number as two constants of a kernel, whose sum keeps its digits in float32 and in float64.
struct TwoWords {
  explicit TwoWords(long double value) : high(value), low(0.0) {
    const auto rounded = static_cast<float>(value);
    if (!std::isnormal(rounded)) return;
    high = rounded;
    low = value - rounded;
  }

  Scalar high;
  Scalar low;
};

}  // namespace rushlight::ops
