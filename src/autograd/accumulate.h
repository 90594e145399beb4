#pragma once

// Bringing gradients into shape, and adding them up without copying more than needed.

#include "autograd/graph.h"

namespace rushlight::autograd {

/// Undoes the broadcasting, promotion and transfer by which the tensor at `edge` was used.
/// `producer` is the node that gave the gradient.
Tensor conform(Tensor gradient, const Edge& edge, GraphNode& producer);

/// Moves the tensor out if it may be written unnoticed, and otherwise gives an undefined one.
Tensor take_if_exclusive(Tensor& total);

/// `total += gradient`, where `total` may be undefined and either may be in use elsewhere.
void add_to(Tensor& total, Tensor gradient);

/// Adds to a tensor's `grad()`, which never comes to share memory with anything else.
void collect(TensorState& state, Tensor&& gradient);

}  // namespace rushlight::autograd
