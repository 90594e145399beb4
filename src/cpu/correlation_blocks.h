#pragma once

// How the CPU cuts a correlation. A task owns a block of groups, positions and filters. For each
// block of terms it copies the patch of the source that they meet, and then takes the filters in
// panels, whose weights it packs just before their use.

#include <array>
#include <cstdint>

#include "cpu/correlation_buffers.h"
#include "cpu/correlation_kernel.h"

namespace rushlight::cpu {

/// A region cut into blocks.
class Blocks {
 public:
  Blocks(const Region& whole, const Indices& steps);

  std::int64_t count() const { return count_; }
  Region operator[](std::int64_t number) const;

 private:
  Region whole_;
  Indices steps_;
  Indices counts_;
  std::int64_t count_ = 1;
};

/// What a block reads of the source, with the elements that its windows share only once.
///
/// Along an axis, `period` terms lead as far as `hop` positions. So the patch has only the first
/// terms, and more positions instead. Neighbouring positions are then neighbours at any stride.
class Patch {
 public:
  Patch(const Correlation::Operand& source, const Region& block);

  const Region& region() const { return region_; }
  /// Where the block's `j`th term along a dimension lies for the first position.
  std::int64_t term_offset(const BufferLayout& layout, int dim, std::int64_t j) const;
  /// What is added to all those.
  std::int64_t origin(const BufferLayout& layout) const;

 private:
  struct Overlap {
    std::int64_t period = 1;
    std::int64_t hop = 0;
    /// The positions before the block's own.
    std::int64_t lead = 0;
  };

  Region region_;
  std::array<Overlap, Correlation::kAxes> overlaps_;
};

struct Blocking {
  /// All but the cut of positions and filters depends on the shape alone, and so do the results.
  Blocking(const Correlation& correlation, const CorrelationKernel& kernel, std::int64_t threads);

  /// The dimension that vectors run along.
  int lane_dim;
  LaneKind kind;
  Indices steps;
  /// The steps that cut a block into panels.
  Indices panel;
};

}  // namespace rushlight::cpu
