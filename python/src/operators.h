#pragma once

// Calls the operators of the schema. Each is a built-in function, method or property of CPython's
// own kind, for which the interpreter has its fastest paths.

#include <Python.h>

#include <span>
#include <vector>

#include "signature.h"

namespace rushlight::python {

PyObject* call_operator(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                        PyObject* keywords, const Callable& callable) noexcept;

/// CPython passes a built-in no context, so each callable needs an address of its own.
template <const Callable& kCallable>
PyObject* entry_point(PyObject* self, PyObject* const* values, Py_ssize_t positional,
                      PyObject* keywords) noexcept {
  return call_operator(self, values, positional, keywords, kCallable);
}

struct Binding {
  /// Where in `rushlight._C` a function goes.
  const char* module;
  const Callable* callable;
  PyObject* (*entry)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*) noexcept;
};

/// Generated from the schema: a table for each family.
std::vector<std::span<const Binding>> operator_bindings();

}  // namespace rushlight::python
