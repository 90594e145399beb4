#pragma once

// Finds the calls that belong to a `__torch_function__`, of an argument's class or of a mode.
// rushlight/overrides.py decides whose turn it is.

#include <span>

#include "tensor_object.h"

namespace rushlight::python {

using Objects = std::span<PyObject* const>;

/// The threads that have a mode in force. Guarded by the interpreter's lock.
extern int threads_in_mode;

/// Whether the object's class has a `__torch_function__` that is not that of a plain tensor.
bool class_overrides(PyObject* object);

/// The exact answer to `is_overridden`.
bool finds_override(PyObject* self, Objects arguments);

/// Whether a call goes to `call_override`. `self` may be null.
inline bool is_overridden(PyObject* self, Objects arguments) {
  bool plain = threads_in_mode == 0 && (self == nullptr || Py_IS_TYPE(self, tensor_type));
  for (PyObject* argument : arguments) {
    plain &= Py_IS_TYPE(argument, tensor_type) || PyLong_CheckExact(argument) ||
             PyFloat_CheckExact(argument);
  }
  return !plain && finds_override(self, arguments);
}

/// The values of a vectorcall: the positional arguments, then those named by `keywords`.
inline Objects all_arguments(PyObject* const* values, std::size_t positional, PyObject* keywords) {
  return {values, positional + (keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords))};
}

/// Hands over a call of `function`. `self` and `keywords`, the last arguments' names, may be null.
nb::object call_override(nb::handle function, PyObject* self, Objects arguments,
                         PyObject* keywords = nullptr);

}  // namespace rushlight::python
