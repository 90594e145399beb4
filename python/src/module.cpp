#include "module.h"

#include "claims.h"

NB_MODULE(_C, module) {
  using namespace rushlight::python;
  // The types and the dtype objects live as long as the process.
  nb::set_leak_warnings(false);
  module.attr("__version__") = RUSHLIGHT_VERSION;

  Claim::install_hooks();
  bind_errors(module);
  bind_types(module);
  bind_size(module);
  bind_tensor_type(module);
  bind_overrides(module);
  bind_operators(module);
  bind_tensor_attributes();
  bind_tensor_conversions();
  bind_autograd(module);
  bind_creation(module);
  bind_buffer(module);
  bind_combining(module);
  bind_numpy(module);
  bind_dlpack(module);
  bind_generator(module);
  bind_library(module);
  bind_nn_module(module);
  bind_profiler(module);
  bind_files(module);
  bind_compile(module);
  bind_distributed(module);
}
