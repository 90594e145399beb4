#pragma once

// Bringing gradients into shape, and adding them up without copying more than needed.

#include "autograd/graph.h"

namespace rushlight::autograd {

/// Undoes the broadcasting, promotion and transfer by which `output` was used. `producer` is the
/// node that gave the gradient, for the error if it has an impossible shape.
Tensor conform(Tensor gradient, const GraphNode::Output& output, const Node& producer);

/// `total += gradient`, where `total` may be undefined and either may be in use elsewhere.
void add_to(Tensor& total, Tensor gradient);

/// Adds to a tensor's `grad()`, which never comes to share memory with anything else.
void collect(TensorState& state, Tensor&& gradient);

}  // namespace rushlight::autograd
