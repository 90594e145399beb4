#pragma once

// A correlation as a matrix product whose operands are gathered on the way to shared memory. A
// group computes a tile of positions by filters, in slices of eight terms.
//
// All the elements that a thread fetches of an operand's slice belong to the same term. So it takes
// only one number apart for each slice, and only adds and compares for each element.

#include <cstdint>
#include <vector>

#include "gpu/kernels/correlation_parts.h"
#include "gpu/kernels/indexing.h"

namespace rushlight::gpu {

inline constexpr int kSliceTerms = 8;
/// The threads that fetch one term. Fetcher `f` takes the lines `f`, `f + kFetchers` and so on.
inline constexpr int kFetchers = kGroupSize / kSliceTerms;

/// One side of a tile. Its lines are positions or filters.
struct TileSide {
  std::uint8_t lines_per_fetcher;
  /// Whether neighbouring threads fetch neighbouring terms rather than lines.
  bool along_terms;
  /// Whether its lines are neighbours in the output, rather than the other side's.
  bool is_minor;

  int lines() const { return lines_per_fetcher * kFetchers; }
  /// Which of the fetchers this thread is, and which of a slice's terms it takes.
  U32 fetcher() const {
    return along_terms ? thread_index() / kSliceTerms : thread_index() % kFetchers;
  }
  U32 depth() const {
    return along_terms ? thread_index() % kSliceTerms : thread_index() / kFetchers;
  }
};

struct CorrelationTile {
  /// The sides' lengths are left to the kernel.
  CorrelationTile(const Correlation& correlation, const CorrelationForm& form);

  TileSide& minor() { return positions.is_minor ? positions : filters; }
  TileSide& major() { return positions.is_minor ? filters : positions; }
  /// The correlation's lines along one of the two sides.
  std::int64_t lines_along(const TileSide& side, const Correlation& correlation) const;

  /// Positions, filters, and then groups within parts.
  Groups groups(const Correlation& correlation) const;
  /// For one part.
  std::int64_t count(const Correlation& correlation) const;
  std::int64_t count_parts(const Correlation& correlation, const Limits& limits) const;

  /// This group's operands, and its first position and filter.
  static CorrelationView view(const CorrelationForm& form, const CorrelationArguments& arguments);
  U32 first_position() const { return group_index(0) * positions.lines(); }
  U32 first_filter() const { return group_index(1) * filters.lines(); }

  TileSide positions;
  TileSide filters;
};

/// The bits of a thread's elements of one slice. They stay in registers as they were loaded, since
/// converting them would wait for the loads.
struct FetchedSlice {
  using Elements = std::vector<std::vector<Variable<U32>>>;

  FetchedSlice(const CorrelationTile& tile, ScalarType dtype);

  Elements source;
  Elements weights;
};

class SliceFetcher {
 public:
  SliceFetcher(const CorrelationTile& tile, const CorrelationView& view);

  /// Terms beyond the part's end are zero.
  void fetch(FetchedSlice& slice, U32 first_term) const;

 private:
  const CorrelationTile& tile_;
  const CorrelationView& view_;
  std::vector<Share> positions_;
  std::vector<U32> filters_;
};

}  // namespace rushlight::gpu
