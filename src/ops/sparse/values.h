#pragma once

// A sparse tensor's values as autograd sees them. Only the stored entries get a gradient from here.

#include "core/function_ref.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// An equal tensor in which no two entries have the same place.
Tensor distinct(const Tensor& self);

/// Applies an element-wise function that takes zero to zero.
Tensor map_values(const Tensor& self, FunctionRef<Tensor(const Tensor&)> function);

/// An equal tensor through which only the gradient of the stored entries passes.
Tensor masked(const Tensor& self);

/// Whether the gradient of the elements that a sparse tensor does not store would be of no use.
bool needs_only_stored_gradient(const Tensor& self);

/// Notes in the result of a recorded operator what `needs_only_stored_gradient` says of all its
/// sparse inputs.
Tensor with_gradient_needs_of(Tensor result, TensorList inputs);

}  // namespace rushlight::ops
