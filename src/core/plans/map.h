#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/elements.h"
#include "core/small_vector.h"
#include "rushlight/scalar.h"

namespace rushlight {

/// Listed in generated/map_function.h, which changes with the schema and is included sparingly.
enum class MapFunction : std::uint16_t;
inline constexpr MapFunction kCopyFunction{};

struct MapOperand : Elements {
  enum class Source : std::uint8_t {
    Memory,
    /// `*constant` at every position. Its strides are zero and `dtype` is the compute dtype.
    Constant,
    /// The element offset itself, as an int64: the sum of coordinates times strides.
    Position,
  };

  Source source = Source::Memory;
  const Scalar* constant = nullptr;
};

/// The most inputs that a map function has.
inline constexpr std::size_t kMaxMapInputs = 7;

/// An element-wise loop: each input is converted to `compute`, the function is applied, and its
/// result is converted to the output's dtype. An input may be exactly the output.
///
/// Conversions: to bool, "is not zero"; complex to real, the real part; floating-point to integer,
/// truncation (any value, but no trap, if it is out of range); integer to integer, wrapping; to a
/// half type, through float32 with ties to even. A `Copy` between equal dtypes keeps every bit.
struct MapPlan {
  /// Innermost first, ordered by the output's strides, merged wherever all operands allow. There is
  /// at least one dimension, and only a sole one may have size 1.
  DimVector sizes;
  std::int64_t numel = 0;
  ScalarType compute = kFloat;
  /// The output, which has neither lazy flag, and then the inputs.
  SmallVector<MapOperand, 1 + kMaxMapInputs> operands;
  SmallVector<std::int64_t, 4 * kInlineRank> strides;

  /// In elements; never negative.
  std::int64_t stride(std::size_t operand, std::size_t dim) const {
    return strides[dim * operands.size() + operand];
  }
};

}  // namespace rushlight
