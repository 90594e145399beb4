#pragma once

// What the losses share.

#include <cstdint>

#include "core/dtypes.h"
#include "core/fail.h"
#include "rushlight/operators.h"

namespace rushlight::ops {

/// The values of a `reduction`.
enum LossReduction : std::int64_t { kEachLoss, kMeanLoss, kSumOfLosses };

inline void check_reduction(std::int64_t reduction) {
  if (reduction < kEachLoss || reduction > kSumOfLosses) {
    fail<ValueError>("reduction is {}; expected 0 (none), 1 (mean) or 2 (sum)", reduction);
  }
}

inline Tensor reduce_losses(const Tensor& losses, std::int64_t reduction) {
  check_reduction(reduction);
  if (reduction == kEachLoss) return losses;
  return reduction == kMeanLoss ? losses.mean() : losses.sum();
}

inline bool is_half(ScalarType dtype) { return dtype == kHalf || dtype == kBFloat16; }

/// A half type as float32, so that a formula of several steps rounds to it only once.
inline Tensor widen_half(const Tensor& tensor) {
  return is_half(tensor.dtype()) ? tensor.to(kFloat) : tensor;
}

}  // namespace rushlight::ops
