#pragma once

#include <cstdint>

#include "rushlight/export.h"

namespace rushlight {

/// An IEEE 754 binary16 number. It is for storage: arithmetic happens in `float`.
struct RUSHLIGHT_API Half {
  Half() = default;
  /// Rounds to nearest, ties to even.
  Half(float value);
  operator float() const;

  std::uint16_t bits;
};

/// The upper half of a `float`: its range with 8 bits of precision.
struct RUSHLIGHT_API BFloat16 {
  BFloat16() = default;
  /// Rounds to nearest, ties to even.
  BFloat16(float value);
  operator float() const;

  std::uint16_t bits;
};

}  // namespace rushlight
