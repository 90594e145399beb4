#pragma once

#include "core/plans/scan.h"
#include "gpu/kernels/elements.h"

namespace rushlight::gpu {

/// A rule of math/scans.h in one compute dtype, with its states as words.
struct ScanRule {
  int words;
  Words (*identity)();
  Words (*start)(const Number& value, const Number& factor, U64 position);
  Words (*combine)(const Words& earlier, const Words& later);
  Number (*value)(const Words& state);
  /// Null if there is no second output.
  I64 (*integer)(const Words& state);
};

const ScanRule& find_scan_rule(Scan scan, ScalarType compute);

}  // namespace rushlight::gpu
