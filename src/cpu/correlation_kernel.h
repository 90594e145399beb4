#pragma once

#include <cstdint>

#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

/// What the lanes of a vector run along.
enum class LaneKind : std::uint8_t { Positions, Filters, Groups };

/// The bounds on a tile of registers.
inline constexpr int kMostTileSites = 9;
inline constexpr int kMostSiteVectors = 4;

/// A site is a row of sums: one vector of positions, or a few of filters or groups.
/// Each term adds the product of its weights with what lies in the source at the sum of the site's
/// offset and the term's. Whichever of the two does not run along the lanes is a single number.
struct SiteSums {
  /// Row after row. This and `sites` go on for `kMostTileSites` beyond the count.
  void* sums;
  /// A row that replaces what the sums held, or null.
  const void* start;
  const void* source;
  /// Term after term.
  const void* weights;
  const std::int32_t* sites;
  const std::int32_t* terms;
  std::int64_t site_count;
  std::int64_t term_count;
  LaneKind kind;
  int vectors;
};

struct CorrelationKernel {
  int lanes;
  /// The most in a site.
  int filter_vectors;
  int group_vectors;
  void (*add_terms)(const SiteSums& work);
};

RUSHLIGHT_FOR_EACH_SET(CorrelationKernel correlation_kernel(ScalarType compute));

}  // namespace rushlight::cpu
