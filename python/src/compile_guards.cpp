#include "compile_guards.h"

#include <algorithm>

#include "compile_structure.h"

namespace rushlight::python {
namespace {

PyObject* part(nb::handle row, Py_ssize_t index) { return PyTuple_GET_ITEM(row.ptr(), index); }

PyObject* null_if(PyObject* value, PyObject* nothing) { return value == nothing ? nullptr : value; }

bool is_same(PyObject* first, PyObject* second) {
  return first == second || same_value(first, second);
}

}  // namespace

Guards::Guards(nb::object description) : description_(std::move(description)) {
  const auto rows = [this](const char* name) { return nb::getattr(description_, name); };
  absent_ = rows("absent").ptr();
  for (const nb::handle row : rows("cells")) {
    const auto* cell = reinterpret_cast<PyCellObject*>(part(row, 0));
    fields_.push_back({&cell->ob_ref, null_if(part(row, 1), absent_)});
  }
  for (const nb::handle row : rows("functions")) {
    const auto* function = reinterpret_cast<PyFunctionObject*>(part(row, 0));
    fields_.push_back({&function->func_code, part(row, 1)});
    fields_.push_back({&function->func_defaults, null_if(part(row, 2), Py_None)});
    fields_.push_back({&function->func_kwdefaults, null_if(part(row, 3), Py_None)});
  }
  for (const nb::handle row : rows("instances")) {
    instances_.push_back({part(row, 0), part(row, 1), null_if(part(row, 2), Py_None)});
  }
  for (const nb::handle row : rows("tables")) {
    PyObject* holder = part(row, 0);
    const std::size_t first = entries_.size();
    for (const auto [key, value] : nb::borrow<nb::dict>(part(row, 2))) {
      entries_.push_back({key.ptr(), value.ptr()});
    }
    PyObject* dict =
        PyType_Check(holder) ? reinterpret_cast<PyTypeObject*>(holder)->tp_dict : holder;
    tables_.push_back({dict, null_if(part(row, 1), Py_None), first, entries_.size()});
  }
  for (const nb::handle row : rows("lists")) lists_.push_back({part(row, 0), part(row, 1)});
  for (const nb::handle row : rows("probes")) probes_.push_back({part(row, 0), part(row, 1)});
}

bool Guards::holds(Table& table) const {
  if (PyDict_GET_SIZE(table.dict) != table.size) return holds_after_search(table);
  PyObject* value = nullptr;
  const auto is_in_place = [&](const Entry& entry) {
    Py_ssize_t position = entry.position;
    PyObject* key = nullptr;
    return PyDict_Next(table.dict, &position, &key, &value) != 0 && key == entry.key;
  };
  for (std::size_t i = table.first_entry; i < table.end_entry; ++i) {
    if (!is_in_place(entries_[i])) return holds_after_search(table);
    if (!is_same(value, entries_[i].value)) return false;
  }
  // A new key comes last, so it would have pushed that one aside.
  if (table.names == nullptr || table.size == 0) return true;
  Py_ssize_t end = table.last.position + 1;
  return (is_in_place(table.last) && PyDict_Next(table.dict, &end, nullptr, nullptr) == 0) ||
         holds_after_search(table);
}

bool Guards::holds_after_search(Table& table) const {
  if (table.names == nullptr &&
      std::cmp_not_equal(PyDict_GET_SIZE(table.dict), table.end_entry - table.first_entry)) {
    return false;
  }
  table.size = -1;
  std::size_t next = table.first_entry;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t end = 0; PyDict_Next(table.dict, &end, &key, &value) != 0;) {
    // Hashing a key may run code that changes the dictionary.
    const nb::object kept_key = nb::borrow(key);
    const nb::object kept_value = nb::borrow(value);
    table.last = {key, nullptr, end - 1};
    if (table.names != nullptr && !nb::borrow<nb::set>(table.names).contains(kept_key)) continue;
    if (next == table.end_entry) return false;
    Entry& entry = entries_[next++];
    if (!is_same(key, entry.key) || !is_same(value, entry.value)) return false;
    entry.position = end - 1;
  }
  if (next != table.end_entry) return false;
  table.size = PyDict_GET_SIZE(table.dict);
  return true;
}

bool Guards::hold() const {
  const auto field_holds = [](const Field& field) { return is_same(*field.place, field.value); };
  const auto instance_holds = [](const Instance& instance) {
    return nb::handle(instance.object).type().is(instance.type) &&
           (instance.attributes == nullptr ||
            checked(PyObject_GenericGetDict(instance.object, nullptr)).is(instance.attributes));
  };
  const auto list_holds = [this](const Pair& list) {
    if (Py_SIZE(list.source) != Py_SIZE(list.value)) return false;
    for (Py_ssize_t i = 0; i < Py_SIZE(list.value); ++i) {
      PyObject* item = part(list.value, i);
      if (item != absent_ && !is_same(PyList_GET_ITEM(list.source, i), item)) return false;
    }
    return true;
  };
  const auto probe_holds = [](const Pair& probe) {
    return is_same(checked(PyObject_CallNoArgs(probe.source)).ptr(), probe.value);
  };
  return std::ranges::all_of(fields_, field_holds) &&
         std::ranges::all_of(tables_, [this](Table& table) { return holds(table); }) &&
         std::ranges::all_of(instances_, instance_holds) &&
         std::ranges::all_of(lists_, list_holds) && std::ranges::all_of(probes_, probe_holds);
}

}  // namespace rushlight::python
