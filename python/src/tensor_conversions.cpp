// Tensors as Python's numbers, lists and text, and the shorthands for `to`.

#include <nanobind/stl/complex.h>
#include <nanobind/stl/string.h>

#include <complex>
#include <cstdint>
#include <string>
#include <utility>

#include "claims.h"
#include "module.h"
#include "numbers.h"
#include "rushlight/binding.h"
#include "rushlight/devices.h"
#include "rushlight/generated/functions.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

/// The only element, for `int()`, `float()` and `complex()`.
Scalar only_element(const Tensor& self) {
  if (self.numel() == 1) return read_item(self);
  throw ValueError("only a tensor with one element converts to a Python number; got shape " +
                   to_string(self.sizes()));
}

Scalar only_real_element(const Tensor& self) {
  const Scalar value = only_element(self);
  return self.is_complex() ? Scalar(value.toDouble()) : value;
}

nb::object to_int(const Tensor& self) {
  return checked(PyNumber_Long(to_python(only_real_element(self)).ptr()));
}

nb::object to_index(const Tensor& self) {
  if (self.numel() == 1 && kind_of(self.dtype()) <= NumberKind::Integer) return to_int(self);
  throw TypeError("only an integer tensor with one element converts to an index; got " +
                  std::string(to_string(self.dtype())) + " of shape " + to_string(self.sizes()));
}

bool to_bool(const Tensor& self) {
  if (self.numel() == 1) return read_item(self) != 0;
  throw ShapeError("the truth value of a tensor with " + std::to_string(self.numel()) +
                   " elements is ambiguous");
}

/// Reads the dimensions from `dim` on of a CPU tensor.
template <class T>
nb::object nested_list(const Tensor& host, std::int64_t dim, const T* first) {
  if (dim == host.dim()) {
    // Foreign memory may hold any byte in a bool.
    if constexpr (std::is_same_v<T, bool>) return nb::bool_(Scalar::load(first, kBool).toBool());
    return nb::cast(*first);
  }
  const std::int64_t length = host.size(dim);
  const std::int64_t step = host.numel() == 0 ? 0 : host.stride(dim);
  nb::object list = checked(PyList_New(length));
  for (std::int64_t i = 0; i < length; ++i) {
    PyList_SET_ITEM(list.ptr(), i, nested_list(host, dim + 1, first + i * step).release().ptr());
  }
  return list;
}

/// `T` is the type in which Python holds the elements.
template <class T>
nb::object list_of(const Tensor& self) {
  // Always a copy: making a list can start the collector, and a finaliser could resize the tensor.
  const Tensor host = work_on(self, [&] {
    const detail::ErrorContext context("tolist");
    if (self.layout() != kStrided) detail::throw_wrong_layout(self.layout(), kStrided);
    return self.cpu().to(dtype_of<T>, /*non_blocking=*/false, /*copy=*/true);
  });
  return nested_list(host, 0, host.data_ptr<T>());
}

/// An empty tensor takes no memory, however many lists its first dimensions ask for.
void check_room_for_lists(const Tensor& self) {
  std::int64_t lists = 1;
  for (std::int64_t dim = 0; dim + 1 < self.dim() && self.size(dim) != 0; ++dim)
    lists *= self.size(dim);
  if (std::cmp_greater(lists, device_properties(kCPU).total_memory / sizeof(PyListObject))) {
    throw OutOfMemoryError("tolist: out of memory: the shape asks for " + std::to_string(lists) +
                           " lists; expected no more than the machine's memory holds");
  }
}

nb::object to_list(const Tensor& self) {
  check_room_for_lists(self);
  if (self.dtype() == kBool) return list_of<bool>(self);
  if (self.is_floating_point()) return list_of<double>(self);
  if (self.is_complex()) return list_of<std::complex<double>>(self);
  return is_signed(self.dtype()) ? list_of<std::int64_t>(self) : list_of<std::uint64_t>(self);
}

/// A subclass is printed under its own name, with the rows still lined up.
nb::object to_text(nb::handle_t<Tensor> self) {
  const Tensor& tensor = unwrap(self);
  nb::object text = nb::cast(work_on(tensor, [&] { return to_string(tensor); }));
  if (Py_IS_TYPE(self.ptr(), tensor_type)) return text;
  const nb::object name = self.type().attr("__name__");
  const auto indent = [](std::size_t width) { return "\n" + std::string(width, ' '); };
  const nb::str usual_name("tensor");
  text = text.attr("replace")(usual_name, name, 1);
  return text.attr("replace")(indent(nb::len(usual_name)), indent(nb::len(name)));
}

nb::object format(nb::handle_t<Tensor> self, const nb::str& specification) {
  const Tensor& tensor = unwrap(self);
  if (tensor.dim() == 0 && !tensor.is_meta()) {
    return checked(PyObject_Format(to_python(read_item(tensor)).ptr(), specification.ptr()));
  }
  return nb::handle(&PyBaseObject_Type).attr("__format__")(self, specification);
}

bool contains(const Tensor& self, nb::handle element) {
  const std::optional<Operand> operand = as_operand(element);
  if (!operand) throw Error("`in` takes a tensor or a number; got " + name_of_type(element));
  return without_gil({reads(self), reads(*operand)},
                     [&] { return eq(self, *operand).sum().item() != 0; });
}

void bind_python_values() {
  def_method(
      "item", [](const Tensor& self) { return to_python(read_item(self)); },
      "The only element, as a Python number.");
  def_method("tolist", to_list, "The elements as nested lists of Python numbers.");
  def_method("__bool__", to_bool);
  def_method("__int__", to_int);
  def_method("__index__", to_index);
  def_method("__float__", [](const Tensor& self) { return only_element(self).toDouble(); });
  def_method("__complex__",
             [](const Tensor& self) { return to_python(only_element(self).toComplexDouble()); });
  def_method("__repr__", to_text);
  def_method("__format__", format);
  def_method("__contains__", contains, "element"_a.none());
}

void bind_dtype_shorthand(const char* name, ScalarType dtype) {
  const std::string doc = "The same as `to(" + std::string(to_string(dtype)) + ")`.";
  const auto convert = [dtype](const Tensor& self, nb::handle memory_format) {
    const std::optional<MemoryFormat> wanted = optional_memory_format(memory_format);
    return work_on(self, [&] { return self.to(std::nullopt, dtype, false, false, wanted); });
  };
  def_method(name, convert, nb::kw_only(), "memory_format"_a = nb::none(), doc.c_str());
}

void bind_device_shorthand(const char* name, DeviceType type) {
  const auto move = [type](const Tensor& self, nb::handle device, bool non_blocking,
                           nb::handle memory_format) {
    const Device target = require_device_of(type, device);
    const std::optional<MemoryFormat> wanted = optional_memory_format(memory_format);
    return without_gil({reads(self)},
                       [&] { return self.to(target, std::nullopt, non_blocking, false, wanted); });
  };
  def_method(name, move, "device"_a = nb::none(), "non_blocking"_a = false,
             "memory_format"_a = nb::none(),
             "The tensor on the given GPU of this kind, or on the current one.");
}

}  // namespace

void bind_tensor_conversions() {
  bind_python_values();
  constexpr std::pair<const char*, ScalarType> kShorthands[] = {
      {"bool", kBool},
      {"byte", kByte},
      {"char", kChar},
      {"short", kShort},
      {"int", kInt},
      {"long", kLong},
      {"half", kHalf},
      {"bfloat16", kBFloat16},
      {"float", kFloat},
      {"double", kDouble},
      {"cfloat", kComplexFloat},
      {"cdouble", kComplexDouble},
  };
  for (const auto& [name, dtype] : kShorthands) bind_dtype_shorthand(name, dtype);
  bind_device_shorthand("cuda", kCUDA);
  bind_device_shorthand("vulkan", kVulkan);
}

}  // namespace rushlight::python
