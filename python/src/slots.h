#pragma once

// The special methods of `Tensor` that CPython calls directly, because their cost shows.

#include <Python.h>

#include <vector>

namespace rushlight::python {

template <class Target>
PyType_Slot slot(int id, Target* target) {
  return {id, reinterpret_cast<void*>(target)};
}

PyObject* construct_tensor(PyTypeObject* type, PyObject* arguments, PyObject* keywords) noexcept;

PyObject* get_item(PyObject* self, PyObject* index) noexcept;
int set_item(PyObject* self, PyObject* index, PyObject* value) noexcept;

/// The arithmetic operators and the comparisons.
std::vector<PyType_Slot> arithmetic_slots();

/// Those and indexing, each with a look for a `__torch_function__` in front.
std::vector<PyType_Slot> overridable_slots();

}  // namespace rushlight::python
