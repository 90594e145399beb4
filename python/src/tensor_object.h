#pragma once

// The Python type `Tensor`. A C++ tensor has at most one Python object; rushlight/binding.h says
// how the two keep each other alive.

#include <nanobind/nanobind.h>

#include <type_traits>
#include <utility>

#include "errors.h"
#include "rushlight/tensor.h"

namespace rushlight::python {

struct TensorObject {
  PyObject base;
  Tensor tensor;
  PyObject* dict;
  PyObject* weak_references;
};

extern PyTypeObject* tensor_type;

inline bool is_tensor(nb::handle object) { return PyObject_TypeCheck(object.ptr(), tensor_type); }

/// The handle that a `Tensor` object owns. Borrowing it is free; a copy calls the wrapper hooks.
inline const Tensor& unwrap(nb::handle object) {
  return reinterpret_cast<TensorObject*>(object.ptr())->tensor;
}

/// The tensor's Python object. If it has none yet, one of the given type is made.
nb::object wrap(Tensor tensor, PyTypeObject* type = tensor_type);

/// Adds a hand-written method. `extras` are nanobind's annotations.
template <class Function, class... Extras>
void def_method(const char* name, Function&& function, const Extras&... extras) {
  nb::cpp_function_def(std::forward<Function>(function), nb::scope(nb::handle(tensor_type)),
                       nb::name(name), nb::is_method(), extras...);
}

/// `setter` may be None.
void add_property(const char* name, nb::handle getter, nb::handle setter, const char* doc);

/// Adds a hand-written, read-only property.
template <class Getter>
void def_property(const char* name, Getter&& getter, const char* doc) {
  add_property(name, nb::cpp_function(std::forward<Getter>(getter), nb::is_method()), nb::none(),
               doc);
}

template <class Getter, class Setter>
void def_property(const char* name, Getter&& getter, Setter&& setter, const char* doc) {
  add_property(
      name, nb::cpp_function(std::forward<Getter>(getter), nb::is_method()),
      nb::cpp_function(std::forward<Setter>(setter), nb::is_method(), nb::arg("value").none()),
      doc);
}

}  // namespace rushlight::python

/// Lets functions bound by nanobind take `const Tensor&` and return `Tensor`.
template <>
struct nanobind::detail::type_caster<rushlight::Tensor> {
  using Value = rushlight::Tensor;
  static constexpr auto Name = const_name("Tensor");
  template <class T>
  using Cast = std::conditional_t<std::is_pointer_v<T>, const Value*, const Value&>;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    object = source;
    return rushlight::python::is_tensor(source);
  }
  static handle from_cpp(Value tensor, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return rushlight::python::guarded([&] { return rushlight::python::wrap(std::move(tensor)); });
  }
  explicit operator const Value&() const { return rushlight::python::unwrap(object); }
  explicit operator const Value*() const { return &rushlight::python::unwrap(object); }

  handle object;
};
