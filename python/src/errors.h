#pragma once

// How errors cross from C++ to Python.

#include <nanobind/nanobind.h>

#include <string>

namespace rushlight::python {

namespace nb = nanobind;

/// Makes the exception being handled Python's current error.
void set_python_error() noexcept;

/// Throws a Python exception of a type that has no counterpart in C++.
[[noreturn]] void raise(PyObject* type, const std::string& message);

/// Owns the result of a CPython call, or throws the error that a null result stands for.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// Runs the body of a function that CPython calls directly and that returns a new reference.
template <class Body>
PyObject* guarded(const Body& body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

/// The name of an object's type, for messages.
std::string name_of_type(nb::handle object);

}  // namespace rushlight::python
