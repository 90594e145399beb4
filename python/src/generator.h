#pragma once

#include "errors.h"
#include "rushlight/tensor.h"

namespace rushlight::python {

/// The generator that a Python `Generator` owns; none for any other object.
OptionalRef<Generator> as_generator(nb::handle object);

}  // namespace rushlight::python
