#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/elements.h"
#include "core/plans/lines.h"

namespace rushlight {

/// math/rows.h defines these.
enum class RowFunction : std::uint8_t { Softmax, LogSoftmax, SoftmaxBackward, LogSoftmaxBackward };

/// Each output is a function of the inputs in its place and of a few sums over their line. The
/// order of the sums depends on `lines` alone.
///
/// All operands are contiguous, have no lazy flag and are converted to the compute dtype of the
/// output, which is floating-point.
struct RowPlan {
  RowFunction function = RowFunction::Softmax;
  Lines lines;
  Elements output;
  Elements input;
  /// The second input of a backward function, in the dtype of the first.
  std::byte* gradient = nullptr;
};

}  // namespace rushlight
