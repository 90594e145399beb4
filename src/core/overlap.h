#pragma once

// Whether writing one tensor can change what is read from another, or from itself.

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

enum class Overlap : std::uint8_t {
  None,
  /// Each element lies where its counterpart does.
  Same,
  /// Some memory is certainly shared, in another way.
  Partial,
  /// Their ranges of addresses meet, but one has gaps, into which the other may fall.
  Unknown,
};

/// Compares addresses, so it also sees memory that was borrowed twice.
Overlap overlap(const Tensor& first, const Tensor& second);

bool shares_storage(const Tensor& first, const Tensor& second);

/// True if two elements lie in one place, as after `expand`, and for those rare interleaved strides
/// from `as_strided` where that cannot be ruled out quickly.
bool may_overlap_itself(const Tensor& tensor);

}  // namespace rushlight
