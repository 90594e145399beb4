#pragma once

// The contents of Python's tuples, lists and strings, borrowed.

#include <optional>
#include <span>
#include <string_view>

#include "errors.h"

namespace rushlight::python {

inline bool is_tuple_or_list(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}

/// Those of a tuple or a list. A list's are valid only until Python code runs.
inline std::span<PyObject* const> items_of(nb::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()), static_cast<std::size_t>(Py_SIZE(sequence.ptr()))};
}

/// The UTF-8 of a str, and nothing for any other object.
inline std::optional<std::string_view> as_text(nb::handle object) {
  if (!PyUnicode_Check(object.ptr())) return std::nullopt;
  Py_ssize_t length = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &length);
  if (text == nullptr) throw nb::python_error();
  return std::string_view(text, length);
}

}  // namespace rushlight::python
