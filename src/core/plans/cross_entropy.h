#pragma once

#include <cstddef>
#include <cstdint>

#include "core/fail.h"
#include "core/fault.h"
#include "core/plans/elements.h"
#include "core/plans/lines.h"

namespace rushlight {

[[noreturn]] inline void complain_of_label(Fault fault) {
  fail<IndexError>("target {} is out of bounds for {} classes", fault.value, fault.limit);
}

/// Each line has a score for every class, and a label `t`. With `y` for the logarithms of its
/// probabilities, its loss is
///
///   -(1 - smoothing) * weights[t] * y[t] - smoothing * mean(weights * y),
///
/// or zero if the label is `ignore_index`. Any other label out of range is a fault.
///
/// All arrays are contiguous. But for the scores and their slopes, numbers have the compute dtype.
struct CrossEntropyPlan {
  /// Lines that are not contiguous have no more classes than this.
  static constexpr std::int64_t kMostStridedClasses = 1 << 15;

  Lines lines;
  Elements scores;
  /// Whether `y` is the log-softmax of the scores. Otherwise it is they, and there is no smoothing.
  bool normalizes = true;
  const std::int64_t* labels = nullptr;
  std::int64_t ignore_index = 0;
  double smoothing = 0;
  /// Null for ones.
  const void* weights = nullptr;
  /// If it normalizes, the losses leave two numbers for the slopes of each line that is not
  /// ignored: its peak score, and by how much the sum of exp(score - peak) exceeds 1. The label's
  /// slope then has the factor (exp(score - peak) - 1) - excess, which does not cancel where it is
  /// small.
  void* normalizers = nullptr;

  // Either the losses are wanted, along with the weight that each counts with in a mean,

  void* losses = nullptr;
  void* shares = nullptr;

  // or the gradient of the scores. If the plan does not normalize, that holds zeros already.

  std::byte* slopes = nullptr;
  /// That of the losses, with a stride of 1 or 0.
  const void* gradient = nullptr;
  std::int64_t gradient_stride = 0;
  /// Needed where there are weights and smoothing.
  const void* weight_sum = nullptr;
};

}  // namespace rushlight
