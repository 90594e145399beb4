#pragma once

// Shares the points of a fused kernel among threads. Only the graph, sizes and strides decide it.

#include <cstdint>
#include <vector>

#include "gpu/backend.h"
#include "gpu/kernels/fused_cost.h"
#include "gpu/kernels/fused_space.h"

namespace rushlight::gpu {

struct FusedDivision {
  /// For tiles, its dimensions are in a new order.
  FusedSpace space;
  FusedLayout layout = {};
  /// As they are where all addresses are aligned.
  std::vector<FusedOperand> operands = {};
  /// Along y are the parts of a row.
  Groups groups = {};
  std::int64_t runs_per_part = 0;
  /// Whether it beats separate passes. Maps alone are right in any case.
  bool pays = true;

  /// How many runs or tiles a dimension has.
  std::int64_t units(std::size_t dim) const;
};

FusedDivision divide(const FusedGraph& graph, const FusedCost& cost, FusedSpace space,
                     const Limits& limits);

/// The second launch, for a division whose rows have several parts.
FusedDivision divide_parts(const FusedDivision& first, const FusedCost& cost, const Limits& limits);

}  // namespace rushlight::gpu
