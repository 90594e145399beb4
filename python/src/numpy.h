#pragma once

// NumPy's arrays and scalars. Recognising them never imports NumPy: if the program has not, it
// cannot hold one.

#include <optional>

#include "errors.h"
#include "rushlight/tensor.h"

namespace rushlight::python {

bool is_numpy_array(nb::handle object);
bool is_numpy_scalar(nb::handle object);
int numpy_rank(nb::handle array);

/// The kind of a numeric NumPy scalar or 0-d array, and nothing for any other object.
std::optional<NumberKind> numpy_number_kind(nb::handle object);

/// The dtype of a NumPy array or scalar. Throws a TypeError if tensors have no such dtype.
ScalarType numpy_dtype(nb::handle object);

/// A CPU tensor on the array's memory, or on a copy if a tensor cannot describe that memory.
Tensor borrow_or_copy_array(nb::handle array);

}  // namespace rushlight::python
