#pragma once

#include "errors.h"
#include "rushlight/tensor.h"

namespace rushlight::python {

/// A tensor from a number, a nested sequence, a NumPy array or a tensor. Unless `copy`, it shares
/// their memory where it can.
Tensor from_data(nb::handle data, const TensorOptions& options, bool copy);

}  // namespace rushlight::python
