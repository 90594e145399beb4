#pragma once

#include <cstddef>
#include <cstdint>

#include "core/plans/elements.h"
#include "core/plans/lines.h"

namespace rushlight {

/// math/scans.h defines these.
enum class Scan : std::uint8_t { Sum, Product, Max, Min, LogSumExp, Recurrence };

/// Each output combines the inputs of its line up to and including its own. They are grouped in a
/// way that depends on `lines` alone: not on threads, addresses or timing.
///
/// All operands are contiguous and have no lazy flag. Inputs are converted to the output's dtype or
/// a wider one, and may be exactly the output. A sum is not complex: its parts are lines of their
/// own.
struct ScanPlan {
  Scan scan = Scan::Sum;
  Lines lines = {};
  Elements output = {};
  Elements input = {};
  /// Whether lines are followed from their end. Not for `Max` and `Min`.
  bool reverse = false;
  /// The second input of `Recurrence`, in the dtype of the first.
  std::byte* factors = nullptr;
  /// A second output, of int64: the indices of `Max` and `Min`, or the exponents of `Recurrence`.
  std::byte* integers = nullptr;
};

}  // namespace rushlight
