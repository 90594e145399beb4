#pragma once

#include <functional>
#include <vector>

#include "rushlight/autograd.h"

namespace rushlight::autograd {

/// `grad` from edges to edges, without its checks and in the present grad mode. There is at least
/// one target.
tensor_list run_backward(std::vector<Edge> roots, tensor_list gradients, std::vector<Edge> targets,
                         bool retain_graph);

/// Whether the thread is in a call of `backward`, and not only of `grad`.
bool is_in_backward();

/// For a hook in one: has the thread's outermost `backward` call `action` once all its gradients
/// are collected. If that pass throws, the action is dropped.
void after_backward(std::function<void()> action);

}  // namespace rushlight::autograd
