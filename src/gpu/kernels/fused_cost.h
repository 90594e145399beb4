#pragma once

#include <vector>

#include "gpu/kernels/fused_program.h"

namespace rushlight::gpu {

/// What one point of a fused kernel takes, which limits how many a thread may have.
struct FusedCost {
  /// Operations of the builder. A loop counts for twice the iterations that it may take.
  int size = 0;
  /// The share of each node's function.
  std::vector<int> function_sizes;
  /// Functions that may loop for so long that a thread should apply only one, and once.
  int costly_functions = 0;
  /// The words in the longest state of a reduction, and in all together.
  int most_state_words = 0;
  int state_words = 0;
  bool has_dear_reducer = false;
};

/// It traces each function the first time that it meets it.
FusedCost cost_of(const FusedGraph& graph, const Limits& limits);

}  // namespace rushlight::gpu
