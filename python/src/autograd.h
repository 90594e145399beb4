#pragma once

#include <Python.h>

#include "rushlight/tensor.h"

namespace rushlight::python {

/// Shows the garbage collector the hooks and custom functions that only this tensor keeps alive.
int visit_callbacks(const Tensor& tensor, visitproc visit, void* argument);

}  // namespace rushlight::python
