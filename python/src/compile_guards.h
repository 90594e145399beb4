#pragma once

// Checks in each call that the Python state which a trace has read is still the same.

#include <vector>

#include "errors.h"

namespace rushlight::python {

class Guards {
 public:
  Guards() = default;
  /// From a `Description` of rushlight/_compile/state.py, which owns all that is pointed to here.
  explicit Guards(nb::object description);

  bool hold() const;
  PyObject* description() const { return description_.ptr(); }

 private:
  /// A member of a cell or a function.
  struct Field {
    PyObject* const* place;
    PyObject* value;
  };
  struct Instance {
    PyObject* object;
    PyObject* type;
    PyObject* attributes;
  };
  struct Entry {
    PyObject* key;
    PyObject* value;
    /// Where `PyDict_Next` found it last, which is faster than a search.
    Py_ssize_t position = 0;
  };
  struct Table {
    PyObject* dict;
    /// The set of keys that matter, or null if all do.
    PyObject* names;
    std::size_t first_entry;
    std::size_t end_entry;
    /// While these two are the same, no key has been added.
    Py_ssize_t size = -1;
    Entry last = {};
  };
  struct Pair {
    PyObject* source;
    PyObject* value;
  };

  bool holds(Table& table) const;
  bool holds_after_search(Table& table) const;

  nb::object description_;
  std::vector<Field> fields_;
  std::vector<Instance> instances_;
  mutable std::vector<Table> tables_;
  mutable std::vector<Entry> entries_;
  /// Lists with a tuple of their items, and functions with their results.
  std::vector<Pair> lists_;
  std::vector<Pair> probes_;
  /// Stands for an empty cell, and for an item of a list that may be anything.
  PyObject* absent_ = nullptr;
};

}  // namespace rushlight::python
