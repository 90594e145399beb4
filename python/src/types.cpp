#include "types.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <array>
#include <string>
#include <vector>

#include "containers.h"
#include "module.h"
#include "numbers.h"
#include "rushlight/binding.h"
#include "rushlight/devices.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

// nanobind binds an enumeration only as a Python enum, which these are not.
struct DTypeObject {
  ScalarType value;
};
struct LayoutObject {
  Layout value;
};
struct MemoryFormatObject {
  MemoryFormat value;
};

/// In the order of `MemoryFormat`.
constexpr const char* kMemoryFormatNames[] = {"contiguous_format", "preserve_format",
                                              "channels_last", "channels_last_3d"};

std::array<nb::handle, std::size(kMemoryFormatNames)> memory_format_objects;
std::array<nb::handle, kDTypeCount> dtype_objects;
std::array<nb::handle, static_cast<std::size_t>(kSparseCsc) + 1> layout_objects;
nb::handle device_type;

/// The device that `python -m rushlight --device` puts in the place of CUDA.
std::optional<Device> cuda_stand_in;

/// The default devices that `with device:` blocks of this thread will restore.
thread_local std::vector<Device> outer_devices;

std::string name_of(const DTypeObject& dtype) { return std::string(to_string(dtype.value)); }

nb::object complex_counterpart(const DTypeObject& dtype) {
  if (kind_of(dtype.value) < NumberKind::Floating) {
    throw DTypeError("to_complex: " + name_of(dtype) + " has no complex counterpart");
  }
  return dtype_object(to_complex(dtype.value));
}

/// For instance "f32".
std::string abbreviation(const DTypeObject& dtype) {
  const std::string name = name_of(dtype);
  return name.substr(0, dtype.value == kBFloat16 ? 2 : 1) +
         std::to_string(8 * element_size(dtype.value));
}

void bind_dtype(nb::module_& module) {
  nb::class_<DTypeObject>(module, "dtype", "The type of a tensor's elements.", nb::is_final(),
                          nb::is_weak_referenceable())
      .def_prop_ro("itemsize", [](DTypeObject self) { return element_size(self.value); })
      .def_prop_ro("is_signed", [](DTypeObject self) { return is_signed(self.value); })
      .def_prop_ro("is_complex", [](DTypeObject self) { return is_complex(self.value); })
      .def_prop_ro("is_floating_point",
                   [](DTypeObject self) { return is_floating_point(self.value); })
      .def_prop_ro("abbr", abbreviation)
      .def("to_real", [](DTypeObject self) { return dtype_object(to_real(self.value)); })
      .def("to_complex", complex_counterpart)
      .def("__repr__", [](DTypeObject self) { return "torch." + name_of(self); })
      .def("__reduce__", name_of)
      .attr("__module__") = "rushlight";

  for (int index = 0; index < kDTypeCount; ++index) {
    const DTypeObject dtype{static_cast<ScalarType>(index)};
    dtype_objects[index] = nb::cast(dtype, nb::rv_policy::copy).release();
    module.attr(name_of(dtype).c_str()) = dtype_objects[index];
  }
}

void bind_layout(nb::module_& module) {
  const auto name = [](LayoutObject self) { return std::string(to_string(self.value)); };
  nb::class_<LayoutObject>(module, "layout", "How a tensor's elements are stored.", nb::is_final())
      .def("__repr__", [name](LayoutObject self) { return "torch." + name(self); })
      .def("__reduce__", name)
      .attr("__module__") = "rushlight";
  for (std::size_t index = 0; index < layout_objects.size(); ++index) {
    const LayoutObject layout{static_cast<Layout>(index)};
    layout_objects[index] = nb::cast(layout, nb::rv_policy::copy).release();
    module.attr(name(layout).c_str()) = layout_objects[index];
  }
}

void bind_memory_format(nb::module_& module) {
  const auto name = [](MemoryFormatObject self) -> std::string {
    return kMemoryFormatNames[static_cast<int>(self.value)];
  };
  nb::class_<MemoryFormatObject>(module, "memory_format",
                                 "The order of a tensor's dimensions in memory.", nb::is_final())
      .def("__repr__", [name](MemoryFormatObject self) { return "torch." + name(self); })
      .def("__reduce__", name)
      .attr("__module__") = "rushlight";
  for (std::size_t index = 0; index < memory_format_objects.size(); ++index) {
    memory_format_objects[index] =
        nb::cast(MemoryFormatObject{static_cast<MemoryFormat>(index)}).release();
    module.attr(kMemoryFormatNames[index]) = memory_format_objects[index];
  }
}

Device indexed(DeviceType type, std::int64_t index) {
  if (index < 0)
    throw DeviceError("a device index cannot be negative; got " + std::to_string(index));
  return {type, index};
}

/// A stand-in with an index replaces every CUDA device, and one without keeps their indices.
Device with_stand_in(Device device) {
  if (!device.is_cuda() || !cuda_stand_in) return device;
  if (cuda_stand_in->has_index() || cuda_stand_in->is_cpu()) return *cuda_stand_in;
  return {cuda_stand_in->type(), device.index()};
}

std::optional<Device> device_as_named(nb::handle object) {
  if (object.type().is(device_type) && nb::inst_ready(object)) return *nb::inst_ptr<Device>(object);
  if (const std::optional<std::string_view> name = as_text(object)) return Device(*name);
  if (is_tensor(object)) return std::nullopt;
  const std::optional<std::int64_t> index = as_integer(object);
  if (!index) return std::nullopt;
  const bool is_vulkan = !cuda_stand_in && !is_available(kCUDA) && is_available(kVulkan);
  return indexed(is_vulkan ? kVulkan : kCUDA, *index);
}

[[noreturn]] void refuse_device(nb::handle object) {
  throw TypeError(detail::ErrorContext::label("expected a device, its name or its index; got " +
                                              name_of_type(object)));
}

void construct_device(Device* self, nb::handle type, std::optional<std::int64_t> index) {
  const std::optional<Device> device = device_as_named(type);
  if (!device) refuse_device(type);
  if (index && device->has_index()) {
    throw DeviceError("device: '" + device->str() + "' has an index already");
  }
  new (self) Device(with_stand_in(index ? indexed(device->type(), *index) : *device));
}

std::string device_type_name(Device device) { return std::string(to_string(device.type())); }

std::string device_repr(Device device) {
  const std::string index = device.has_index() ? ", index=" + std::to_string(device.index()) : "";
  return "device(type='" + device_type_name(device) + "'" + index + ")";
}

Device enter_device(Device device) {
  const Device outer = get_default_device();
  set_default_device(device);
  outer_devices.push_back(outer);
  return device;
}

void exit_device(Device /*device*/, const nb::args& /*exception*/) {
  if (outer_devices.empty()) throw Error("device: this thread is in no `with device` block");
  set_default_device(outer_devices.back());
  outer_devices.pop_back();
}

void bind_device(nb::module_& module) {
  device_type =
      nb::class_<Device>(module, "device", nb::is_final(),
                         "Where a tensor lives. In a `with` block it is the default device.")
          .def("__init__", construct_device, "type"_a, "index"_a = nb::none())
          .def_prop_ro("type", device_type_name)
          .def_prop_ro("index",
                       [](Device self) {
                         return self.has_index() ? std::optional(self.index()) : std::nullopt;
                       })
          .def("__str__", &Device::str)
          .def("__repr__", device_repr)
          .def(
              "__eq__", [](Device self, Device other) { return self == other; }, nb::is_operator())
          .def("__hash__",
               [](Device self) {
                 return (self.index() + 1) * kDeviceTypeCount + static_cast<int>(self.type());
               })
          .def("__reduce__",
               [](Device self) { return nb::make_tuple(device_type, nb::make_tuple(self.str())); })
          .def("__enter__", enter_device)
          .def("__exit__", exit_device)
          .release();
  device_type.attr("__module__") = "rushlight";
  module.def("_stand_in_for_cuda", [](Device device) { cuda_stand_in = device; });
}

}  // namespace

std::optional<ScalarType> as_dtype(nb::handle object) {
  if (object.type().is(dtype_objects[0].type()) && nb::inst_ready(object)) {
    return nb::inst_ptr<DTypeObject>(object)->value;
  }
  if (object.is(nb::handle(&PyBool_Type))) return kBool;
  if (object.is(nb::handle(&PyLong_Type))) return kLong;
  if (object.is(nb::handle(&PyFloat_Type))) return kDouble;
  if (object.is(nb::handle(&PyComplex_Type))) return kComplexDouble;
  return std::nullopt;
}

ScalarType require_dtype(nb::handle object) {
  if (const std::optional<ScalarType> dtype = as_dtype(object)) return *dtype;
  throw TypeError(detail::ErrorContext::label("expected a dtype; got " + name_of_type(object)));
}

std::optional<Device> as_device(nb::handle object) {
  const std::optional<Device> device = device_as_named(object);
  return device ? with_stand_in(*device) : device;
}

Device require_device(nb::handle object) {
  if (const std::optional<Device> device = as_device(object)) return *device;
  refuse_device(object);
}

Device require_device_of(DeviceType type, nb::handle object) {
  const Device current = with_stand_in(type);
  if (object.is_none()) return current;
  if (const std::optional<std::int64_t> index = as_integer(object)) {
    return with_stand_in(indexed(type, *index));
  }
  const Device device = require_device(object);
  if (device.type() == current.type()) return device;
  throw ValueError("expected a " + device_type_name(current) + " device; got " + device.str());
}

std::optional<Layout> as_layout(nb::handle object) {
  for (std::size_t index = 0; index < layout_objects.size(); ++index) {
    if (object.is(layout_objects[index])) return static_cast<Layout>(index);
  }
  return std::nullopt;
}

std::optional<MemoryFormat> as_memory_format(nb::handle object) {
  for (std::size_t index = 0; index < memory_format_objects.size(); ++index) {
    if (object.is(memory_format_objects[index])) return static_cast<MemoryFormat>(index);
  }
  return std::nullopt;
}

std::optional<MemoryFormat> optional_memory_format(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  if (const std::optional<MemoryFormat> format = as_memory_format(object)) return format;
  throw TypeError("memory_format must be a memory format; got " + name_of_type(object));
}

nb::object dtype_object(ScalarType dtype) {
  return nb::borrow(dtype_objects[static_cast<int>(dtype)]);
}

nb::object device_object(Device device) { return nb::cast(device, nb::rv_policy::copy); }

nb::object layout_object(Layout layout) {
  return nb::borrow(layout_objects[static_cast<int>(layout)]);
}

void bind_types(nb::module_& module) {
  bind_dtype(module);
  bind_layout(module);
  bind_memory_format(module);
  bind_device(module);
}

}  // namespace rushlight::python
