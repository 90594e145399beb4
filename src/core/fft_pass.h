#pragma once

// The steps into which `FftPlanner` cuts a transform for a device's own kernels. Strides are in
// bytes, and w(n) is exp(-2 pi i / n).

#include <cstddef>
#include <cstdint>

#include "rushlight/dtype.h"

namespace rushlight {

/// The powers of w(period). The table begins with w^j - 1 for each j below 2^shift, and goes on
/// with w^(j * 2^shift). So it is short even for a long period.
struct RootTable {
  const std::byte* data = nullptr;
  std::int64_t period = 0;
  int shift = 0;
};

/// How a line in memory stands for `count` complex numbers.
enum class FftFormat : std::uint8_t {
  Complex,
  /// Their real parts.
  Real,
  /// The first count / 2 + 1, for an odd count. They are Hermitian.
  Half,
  /// The first count + 1 of a Hermitian array of twice that length; see `math::tangle`.
  Tangled,
};

/// What a pass reads or writes.
struct FftSide {
  std::byte* data = nullptr;
  std::int64_t step = 0;
  /// A source has zeros beyond this, and a destination takes no more.
  std::int64_t count = 0;
  FftFormat format = FftFormat::Complex;
  /// Whether the memory holds conjugates.
  bool conjugate = false;
  /// Null, or `count` factors: of a source's numbers, or of the conjugates of the results.
  const std::byte* factors = nullptr;
  /// For `Tangled`, with the period 2 * count.
  RootTable roots = {};

  /// In a line in memory.
  [[gnu::always_inline]] std::int64_t entries() const {
    if (format == FftFormat::Half) return count / 2 + 1;
    return format == FftFormat::Tangled ? count + 1 : count;
  }
};

/// A dimension along which lines follow one another.
struct FftAxis {
  std::int64_t count = 1;
  std::int64_t source_stride = 0;
  std::int64_t destination_stride = 0;
  /// Whether entry i of the source's line j along this axis is multiplied by power i * j of the
  /// pass's `twiddles`. At most one axis is.
  bool twiddled = false;
};

/// Forward transforms of lines. Each line is read before it is written, so the sides may be one.
struct FftPass {
  /// kComplexFloat or kComplexDouble.
  ScalarType dtype = kComplexFloat;
  std::int64_t length = 0;
  FftSide source;
  FftSide destination;
  double scale = 1;
  RootTable twiddles = {};
};

}  // namespace rushlight
