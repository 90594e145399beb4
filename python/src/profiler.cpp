// The profiler's parts, of which the package makes PyTorch's classes.

#include "rushlight/profiler.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "gil.h"
#include "module.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace profiler;

void bind_report(nb::module_& module) {
  nb::class_<Entry>(module, "_ProfileEntry")
      .def(nb::init<const Entry&>())
      .def(nb::init<std::string>())
      .def_rw("key", &Entry::name)
      .def_ro("input_shapes", &Entry::input_shapes)
      .def_rw("count", &Entry::count)
      .def_ro("cpu_time_total", &Entry::cpu_time_total)
      .def_ro("self_cpu_time_total", &Entry::self_cpu_time_total)
      .def_ro("device_time_total", &Entry::device_time_total)
      .def_ro("self_device_time_total", &Entry::self_device_time_total)
      .def_ro("cpu_memory_usage", &Entry::cpu_memory_usage)
      .def_ro("self_cpu_memory_usage", &Entry::self_cpu_memory_usage)
      .def_ro("device_memory_usage", &Entry::device_memory_usage)
      .def_ro("self_device_memory_usage", &Entry::self_device_memory_usage)
      .def_ro("_start", &Entry::start)
      .def_ro("_parent", &Entry::parent);
  nb::class_<DeviceWork>(module, "_DeviceWork")
      .def_ro("kind", &DeviceWork::kind)
      .def_ro("call", &DeviceWork::call)
      .def_prop_ro("device", [](const DeviceWork& work) { return work.device; })
      .def_ro("duration", &DeviceWork::duration);
  nb::class_<Report>(module, "_ProfileReport")
      .def(nb::init<>())
      .def_ro("calls", &Report::calls)
      .def_ro("device_work", &Report::device_work)
      .def_ro("dropped", &Report::dropped)
      .def("chrome_trace", [](const Report& report) {
        const std::string trace = without_gil([&] { return chrome_trace(report); });
        return nb::bytes(trace.data(), trace.size());
      });

  module.def("_key_averages", [](const std::vector<Entry>& entries, bool group_by_input_shape) {
    return key_averages(entries, group_by_input_shape);
  });
  module.def("_profile_table",
             [](const std::vector<Entry>& entries, const std::string& sort_by,
                std::int64_t row_limit, std::size_t name_width, std::size_t shapes_width) {
               return table(entries, {sort_by, row_limit, name_width, shapes_width});
             });
}

/// Python ends it by a call, since it cannot say when an object dies.
struct Region : std::optional<RecordFunction> {
  explicit Region(std::string_view name) : optional(std::in_place, name) {}
};

}  // namespace

void bind_profiler(nb::module_& module) {
  bind_report(module);
  nb::class_<Profile>(module, "_Profile")
      .def(
          "__init__",
          [](Profile* self, bool device_times, bool record_shapes, bool profile_memory,
             std::optional<std::int64_t> max_records) {
            new (self) Profile({device_times, record_shapes, profile_memory,
                                max_records.value_or(Options().max_records)});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("stop", &Profile::stop, nb::call_guard<ReleasedGil>());
  nb::class_<Region>(module, "_ProfileRegion")
      .def(nb::init<std::string_view>())
      .def("end", [](Region& region) { region.reset(); });
}

}  // namespace rushlight::python
