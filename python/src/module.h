#pragma once

// The parts of the extension `rushlight._C`, in the order in which they are set up.

#include <nanobind/nanobind.h>

namespace rushlight::python {

namespace nb = nanobind;

void bind_errors(nb::module_& module);
void bind_types(nb::module_& module);
void bind_size(nb::module_& module);
void bind_tensor_type(nb::module_& module);
void bind_overrides(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_tensor_attributes();
void bind_tensor_conversions();
void bind_autograd(nb::module_& module);
void bind_creation(nb::module_& module);
void bind_buffer(nb::module_& module);
void bind_combining(nb::module_& module);
void bind_numpy(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_library(nb::module_& module);
void bind_nn_module(nb::module_& module);
void bind_profiler(nb::module_& module);
void bind_files(nb::module_& module);
void bind_compile(nb::module_& module);
void bind_distributed(nb::module_& module);

}  // namespace rushlight::python
