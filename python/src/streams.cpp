// Streams and events, which get their public form in rushlight/_streams.py, and pinned memory.

#include "streams.h"

#include <nanobind/stl/optional.h>

#include <string_view>
#include <utility>

#include "claims.h"
#include "rushlight/binding.h"
#include "rushlight/streams.h"
#include "tensor_object.h"
#include "types.h"

namespace rushlight::python {
namespace {

// Other threads may record an event once the lock is given up, so these work on copies.

template <auto kMember>
auto on_copy(const Event& event) {
  return without_gil([event] { return (event.*kMember)(); });
}

void record(Event& event, const Stream& stream) {
  Event copy = event;
  without_gil([&] { copy.record(stream); });
  event = std::move(copy);
}

void wait_event(const Stream& stream, const Event& event) {
  without_gil([stream, event] { stream.wait_event(event); });
}

double elapsed_time(const Event& start, const Event& end) {
  return without_gil([start, end] { return start.elapsed_time(end); });
}

}  // namespace

Tensor pin_new_tensor(const char* factory, const Tensor& made) {
  const detail::ErrorContext context(factory);
  if (!made.is_leaf()) return pin_memory(made);
  const bool has_no_values = std::string_view(factory).find("empty") != std::string_view::npos &&
                             made.is_cpu() && made.layout() == kStrided;
  return without_gil([&] {
    const Tensor pinned = has_no_values ? empty_pinned(made.sizes(), made.strides(), made.dtype())
                                        : pin_memory(made.detach());
    return Tensor(pinned.requires_grad_(made.requires_grad()));
  });
}

void bind_streams(nb::module_& module) {
  nb::class_<Stream>(module, "_Stream")
      .def_prop_ro("device", &Stream::device)
      .def_prop_ro("id", &Stream::id)
      .def_prop_ro("priority", &Stream::priority)
      .def("native_handle", &Stream::native_handle, Unlocked())
      .def("query", &Stream::query, Unlocked())
      .def("synchronize", &Stream::synchronize, Unlocked())
      .def("wait_event", wait_event)
      .def("wait_stream", &Stream::wait_stream, Unlocked());
  nb::class_<Event>(module, "_Event")
      .def(nb::init<bool>())
      .def_prop_ro("device", &Event::device)
      .def("record", record)
      .def("query", on_copy<&Event::query>)
      .def("synchronize", on_copy<&Event::synchronize>)
      .def("elapsed_time", elapsed_time);
  module.def(
      "_side_stream", [](Device device, int priority) { return Stream(device, priority); },
      Unlocked());
  module.def("_external_stream", &Stream::external, Unlocked());
  module.def("_default_stream", get_default_stream, Unlocked());
  module.def("_current_stream", get_current_stream, Unlocked());
  module.def("_set_stream", set_current_stream);
  module.def("_record_stream", record_stream);
  module.def("_pin_memory", [](const Tensor& tensor) {
    const Tensor held = tensor;  // NOLINT(performance-unnecessary-copy-initialization)
    return without_gil({reads(held)}, [&] { return pin_memory(held); });
  });
  module.def("_is_pinned", [](const Tensor& tensor) { return is_pinned(tensor); });
}

}  // namespace rushlight::python
