#pragma once

#include <cstdint>

namespace rushlight {

/// The `kind` of the operator `_standardize`, and what its `count` is.
enum class NormKind : std::uint8_t {
  /// For these two, the trailing dimensions that are normalised.
  Layer,
  RootMeanSquare,
  /// The groups of channels.
  Group,
  // These two have no count.
  Batch,
  Running,
};

constexpr bool normalizes_rows(NormKind kind) { return kind <= NormKind::RootMeanSquare; }

}  // namespace rushlight
