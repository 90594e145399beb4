#pragma once

// The Python types `dtype`, `device`, `layout` and `memory_format`. An `as_` function gives nothing
// for an object of the wrong type; a `require_` function raises a TypeError instead.

#include <optional>

#include "errors.h"
#include "rushlight/device.h"
#include "rushlight/dtype.h"
#include "rushlight/tensor_options.h"

namespace rushlight::python {

/// A `dtype`, or one of Python's types `bool`, `int`, `float` and `complex`.
std::optional<ScalarType> as_dtype(nb::handle object);
ScalarType require_dtype(nb::handle object);

/// A `device`, a name such as "cuda:1", or the index of a GPU.
std::optional<Device> as_device(nb::handle object);
Device require_device(nb::handle object);

/// The device of the given type that `object` names. It may be an index, or None for the current.
Device require_device_of(DeviceType type, nb::handle object);

std::optional<Layout> as_layout(nb::handle object);
std::optional<MemoryFormat> as_memory_format(nb::handle object);
/// Throws unless it is a memory format or None.
std::optional<MemoryFormat> optional_memory_format(nb::handle object);

nb::object dtype_object(ScalarType dtype);
nb::object device_object(Device device);
nb::object layout_object(Layout layout);

}  // namespace rushlight::python
