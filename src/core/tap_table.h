#pragma once

// What an `AxisRule` comes to, worked out on the host in double precision.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/plan_cache.h"
#include "core/plans/resample.h"
#include "core/tap_span.h"

namespace rushlight {

/// Its size does not grow with that of a window.
struct TapTable final : PlanCache::Entry {
  /// A transposed table of dilated windows has more taps than belong in it, so it suits only
  /// `MaxGradient`.
  TapTable(const AxisRule& rule, bool transposed);

  std::size_t bytes() const override;

  std::vector<TapSpan> spans;
  std::int32_t step = 1;
  /// The position that each tap reads. If this is empty, that is the tap's own number.
  std::vector<std::int32_t> sources;
  /// One for each tap, and one for each span. They are empty if all are 1.
  std::vector<double> weights;
  std::vector<double> divisors;
  /// The most taps in a span, and those in all of them.
  std::int32_t widest = 0;
  std::int64_t taps = 0;
  /// Whether each position only reads itself.
  bool is_identity = false;
};

PlanCache::Key key_of(const AxisRule& rule, bool transposed);

/// The taps of a window that lie in the input.
TapSpan window_at(const AxisRule& rule, std::int64_t position);
/// What the sum over that window is divided by.
std::int64_t divisor_at(const AxisRule& rule, std::int64_t position);
/// The one tap of a rule that pads.
std::int64_t padding_source(const AxisRule& rule, std::int64_t position);

}  // namespace rushlight
