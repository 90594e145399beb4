#pragma once

// Tensors from numbers in nested sequences.

#include <optional>

#include "tensor_object.h"

namespace rushlight::python {

/// Whether it stands for a dimension of the data. Text is a TypeError.
bool is_sequence(nb::handle object);

/// A number counts as a sequence of depth zero. Without a dtype, the numbers decide.
Tensor from_sequence(nb::handle data, std::optional<ScalarType> dtype,
                     std::optional<Device> device);

}  // namespace rushlight::python
