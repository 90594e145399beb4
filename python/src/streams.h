#pragma once

#include <nanobind/nanobind.h>

#include "rushlight/tensor.h"

namespace rushlight::python {

void bind_streams(nanobind::module_& module);

/// What a factory gives with `pin_memory=True`, from what it gives without.
Tensor pin_new_tensor(const char* factory, const Tensor& made);

}  // namespace rushlight::python
