#pragma once

#include "core/function_ref.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Gives `tensor` the sizes, strides, offset and history of the view of it that `make_view` makes.
/// Defined in src/autograd.
void turn_into_view(const Tensor& tensor, FunctionRef<Tensor()> make_view);

}  // namespace rushlight
