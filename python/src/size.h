#pragma once

// The Python type `Size`: a tuple of ints whose slices, sums and repeats are sizes too.

#include "errors.h"
#include "rushlight/array_ref.h"

namespace rushlight::python {

nb::object size_object(IntArrayRef sizes);
bool is_size(nb::handle object);

/// A plain tuple.
nb::object tuple_of(IntArrayRef values);

}  // namespace rushlight::python
