#pragma once

// Gradients between tensors that share memory, worked out from where their elements lie. This
// serves any chain of views, so none has to be remembered.

#include "autograd/graph.h"
#include "autograd/memory_layout.h"

namespace rushlight::autograd {

/// The history of `view` as a part of `base`.
Edge record_view(const Tensor& view, const Tensor& base, Edge base_edge);

/// The history of `base` after its `view` was overwritten by the values of `written`.
Edge record_write_through_view(const Tensor& view, const Tensor& base, Edge old_base, Edge written);

}  // namespace rushlight::autograd
