#pragma once

// The plans of the collectives. Members are named by their places in the group.

#include <optional>
#include <vector>

#include "distributed/plan.h"

namespace rushlight::distributed {

/// From the root's input to the others' output.
void plan_broadcast(Plan& plan, int root);

/// In place in the output, on the root or else on all. The others have an input instead.
void plan_reduce(Plan& plan, ReduceOp op, std::optional<int> root);

/// There is an input for each member or, if `is_joined`, one that has a part for each.
void plan_reduce_scatter(Plan& plan, ReduceOp op, bool is_joined);

/// From the input to a part of everybody's output.
void plan_all_gather(Plan& plan);

/// Output i comes from `sources[i]`, and input i goes to `destinations[i]`. If `repeats`, the one
/// input goes to them all.
void plan_exchange(Plan& plan, const std::vector<int>& sources,
                   const std::vector<int>& destinations, bool repeats);

}  // namespace rushlight::distributed
