#pragma once

#include <nanobind/nanobind.h>

namespace rushlight::python {

void bind_distributed(nanobind::module_& module);

}  // namespace rushlight::python
