// The library's functions that are not operators: settings and devices. Those with a leading
// underscore get their public form from the package's Python source.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <filesystem>
#include <string>
#include <vector>

#include "gil.h"
#include "module.h"
#include "rushlight/autocast.h"
#include "rushlight/devices.h"
#include "rushlight/io.h"
#include "rushlight/package_folders.h"
#include "rushlight/precision.h"
#include "streams.h"
#include "tensor_object.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

/// The first use of a device loads its driver, and some of these wait for it.
void bind_dtypes(nb::module_& module) {
  module.def(
      "get_default_dtype", [] { return dtype_object(get_default_dtype()); },
      "The dtype of floating-point tensors made without one.");
  module.def(
      "set_default_dtype", [](nb::handle dtype) { set_default_dtype(require_dtype(dtype)); }, "d"_a,
      "Sets the dtype of floating-point tensors made without one, in every thread.");
  module.def("set_float32_matmul_precision", &set_float32_matmul_precision, "precision"_a,
             "With 'high' or 'medium', CUDA may round the operands of float32 and complex64 "
             "matrix products to TF32. It is 'highest' at first.");
  module.def("get_float32_matmul_precision", &get_float32_matmul_precision,
             "What `set_float32_matmul_precision` set.");
  module.def(
      "supports_dtype",
      [](nb::handle device, nb::handle dtype) {
        const Device where = require_device(device);
        const ScalarType what = require_dtype(dtype);
        return without_gil([&] { return supports_dtype(where, what); });
      },
      "device"_a, "dtype"_a, "Whether tensors of the dtype can live on the device.");
}

void bind_settings(nb::module_& module) {
  module.def("get_default_device", get_default_device,
             "Where this thread's factories put tensors when given no device.");
  module.def(
      "set_default_device",
      [](nb::handle device) {
        set_default_device(device.is_none() ? kCPU : require_device(device));
      },
      "device"_a.none(), "Sets where this thread's factories put tensors; None is the CPU.");
  module.def("get_num_threads", get_num_threads,
             "The threads that one operator may use on the CPU.");
  module.def("set_num_threads", set_num_threads, "num"_a, Unlocked(),
             "Sets the threads that one operator may use on the CPU.");

  nb::class_<PrintOptions>(module, "_PrintOptions")
      .def(nb::init<>())
      .def_rw("precision", &PrintOptions::precision)
      .def_rw("threshold", &PrintOptions::threshold)
      .def_rw("edgeitems", &PrintOptions::edgeitems)
      .def_rw("linewidth", &PrintOptions::linewidth)
      .def_rw("sci_mode", &PrintOptions::sci_mode, nb::for_setter("value"_a.none()));
  module.def("_get_printoptions", get_printoptions);
  module.def("_set_printoptions", set_printoptions);
}

void bind_autocast(nb::module_& module) {
  using namespace autocast;
  const auto gpu = "device_type"_a = "cuda";
  module.def(
      "is_autocast_enabled",
      [](nb::handle kind) { return is_autocast_enabled(require_device(kind).type()); }, gpu,
      "Whether this thread's operators cast their arguments on that type of device.");
  module.def(
      "set_autocast_enabled",
      [](nb::handle kind, bool enabled) {
        set_autocast_enabled(require_device(kind).type(), enabled);
      },
      "device_type"_a, "enabled"_a, "Turns autocast on or off for this thread.");
  module.def(
      "set_autocast_enabled",
      [](bool enabled) { set_autocast_enabled(require_device(nb::str("cuda")).type(), enabled); },
      "enabled"_a);
  module.def(
      "get_autocast_dtype",
      [](nb::handle kind) { return dtype_object(get_autocast_dtype(require_device(kind).type())); },
      "device_type"_a, "The dtype that products get under autocast on that type of device.");
  module.def(
      "set_autocast_dtype",
      [](nb::handle kind, nb::handle dtype) {
        set_autocast_dtype(require_device(kind).type(), require_dtype(dtype));
      },
      "device_type"_a, "dtype"_a, "Sets `get_autocast_dtype` for this thread.");
  module.def("is_autocast_cache_enabled", is_autocast_cache_enabled,
             "Whether a parameter is cast only once within an autocast block.");
  module.def("set_autocast_cache_enabled", set_autocast_cache_enabled, "enabled"_a,
             "Sets `is_autocast_cache_enabled` for this thread.");
  module.def("clear_autocast_cache", clear_cache, "Drops this thread's copies of parameters.");
  module.def("autocast_increment_nesting", increment_nesting,
             "Counts an autocast block as open, and returns how many are.");
  module.def("autocast_decrement_nesting", decrement_nesting,
             "Counts an autocast block as closed, and returns how many are open.");
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceProperties>(module, "_DeviceProperties")
      .def_ro("name", &DeviceProperties::name)
      .def_ro("details", &DeviceProperties::details)
      .def_ro("total_memory", &DeviceProperties::total_memory)
      .def("__repr__", [](const DeviceProperties& self) {
        return nb::str("_DeviceProperties(name={!r}, details={!r}, total_memory={})")
            .format(self.name, self.details, self.total_memory);
      });
  nb::class_<MemoryStats>(module, "_MemoryStats")
      .def_ro("allocated_bytes", &MemoryStats::allocated_bytes)
      .def_ro("peak_allocated_bytes", &MemoryStats::peak_allocated_bytes)
      .def_ro("reserved_bytes", &MemoryStats::reserved_bytes)
      .def_ro("peak_reserved_bytes", &MemoryStats::peak_reserved_bytes)
      .def_ro("handles", &MemoryStats::handles);

  // A device without an index stands for its type.
  module.def(
      "_device_of",
      [](Device kind, nb::handle device) { return require_device_of(kind.type(), device); },
      "kind"_a, "device"_a.none());
  module.def("_device_count", [](Device kind) { return device_count(kind.type()); }, Unlocked());
  module.def(
      "_unavailable_reason", [](Device kind) { return unavailable_reason(kind.type()); },
      Unlocked());
  module.def("_current_device", [](Device kind) { return current_device(kind.type()); });
  module.def("_set_device", set_device, Unlocked());
  module.def("_device_properties", device_properties, Unlocked());
  module.def("_synchronize", synchronize, Unlocked());
  module.def("_memory_stats", memory_stats, Unlocked());
  module.def("_reset_peak_memory_stats", reset_peak_memory_stats, Unlocked());
  module.def("_empty_cache", empty_cache, Unlocked());
  module.def("_clear_plans", clear_plans, Unlocked());
}

/// pip counts a wheel as installed wherever it can be imported, such as outside the environment.
std::vector<std::string> import_folders() {
  std::vector<std::string> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    std::filesystem::path folder;
    if (nb::try_cast(entry, folder) && folder.is_absolute()) folders.push_back(folder);
  }
  return folders;
}

}  // namespace

void bind_library(nb::module_& module) {
  detail::set_package_folders(import_folders());
  bind_dtypes(module);
  bind_settings(module);
  bind_autocast(module);
  bind_devices(module);
  bind_streams(module);
}

}  // namespace rushlight::python
