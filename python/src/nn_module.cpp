// Two methods of `nn.Module`: calling a module and reading its members, which a model does hundreds
// of times for one result. Both look at the module's dictionaries anew each time, since other code
// writes to those directly.

#include <algorithm>
#include <array>

#include "containers.h"
#include "errors.h"
#include "gil.h"
#include "module.h"

namespace rushlight::python {
namespace {

/// Keys of a module's `__dict__`.
std::array<PyObject*, 3> member_tables;
std::array<PyObject*, 4> hook_tables;

PyObject* forward_name;
PyObject* hooked_call_name;
PyObject* compiled_call_name;

/// A list of the dictionaries whose hooks run at the call of every module.
PyObject* global_hook_tables;

bool is_empty(PyObject* table) {
  return table != nullptr && PyDict_Check(table) && PyDict_GET_SIZE(table) == 0;
}

bool has_no_hooks(PyObject* attributes) {
  const auto is_unused = [&](PyObject* key) {
    return is_empty(PyDict_GetItemWithError(attributes, key));
  };
  return std::ranges::all_of(hook_tables, is_unused) &&
         std::ranges::all_of(items_of(global_hook_tables), is_empty);
}

PyObject* method_to_call(PyObject* attributes) {
  const PyObject* compiled = PyDict_GetItemWithError(attributes, compiled_call_name);
  if (compiled != nullptr && compiled != Py_None) return compiled_call_name;
  return has_no_hooks(attributes) ? forward_name : hooked_call_name;
}

nb::object attributes_of(PyObject* self) { return checked(PyObject_GenericGetDict(self, nullptr)); }

PyObject* call(PyObject* self, PyObject* const* values, Py_ssize_t count,
               PyObject* keywords) noexcept {
  // A null result passes through, so that no error from a deep model unwinds C++ at each level.
  return guarded([&] {
    PyObject* name = method_to_call(attributes_of(self).ptr());
    const nb::object method = checked(PyObject_GetAttr(self, name));
    return nb::steal(vectorcall(method.ptr(), values, count, keywords));
  });
}

/// `table` may be any mapping, or null.
nb::object find_in(PyObject* table, PyObject* name) {
  if (table == nullptr) return {};
  if (PyDict_CheckExact(table)) return nb::borrow(PyDict_GetItemWithError(table, name));
  const nb::object kept = nb::borrow(table);
  return PySequence_Contains(table, name) > 0 ? checked(PyObject_GetItem(table, name))
                                              : nb::object();
}

PyObject* find_member(PyObject* self, PyObject* name) noexcept {
  return guarded([&] {
    const nb::object attributes = attributes_of(self);
    for (PyObject* key : member_tables) {
      nb::object member = find_in(PyDict_GetItemWithError(attributes.ptr(), key), name);
      if (member.is_valid() || PyErr_Occurred() != nullptr) return member;
    }
    return nb::steal(PyErr_Format(PyExc_AttributeError, "'%s' object has no attribute %R",
                                  Py_TYPE(self)->tp_name, name));
  });
}

PyMethodDef call_method = {
    "__call__", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
    METH_FASTCALL | METH_KEYWORDS,
    "__call__($self, /, *args, **kwargs)\n--\n\nRuns `forward` and the hooks."};
PyMethodDef lookup_method = {
    "__getattr__", find_member, METH_O,
    "__getattr__($self, name, /)\n--\n\nThe parameter, buffer or child of that name."};

PyObject* intern(const char* text) {
  return checked(PyUnicode_InternFromString(text)).release().ptr();
}

}  // namespace

void bind_nn_module(nb::module_& module) {
  member_tables = {intern("_parameters"), intern("_buffers"), intern("_modules")};
  hook_tables = {intern("_forward_pre_hooks"), intern("_forward_hooks"),
                 intern("_backward_pre_hooks"), intern("_backward_hooks")};
  forward_name = intern("forward");
  hooked_call_name = intern("_call_impl");
  compiled_call_name = intern("_compiled_call_impl");
  global_hook_tables = nb::list().release().ptr();
  module.attr("_global_hook_tables") = nb::handle(global_hook_tables);

  // Methods of any object. With a native base, a module could not take on a class whose first base
  // is a mixin, as lazy layers and other libraries make it do.
  module.attr("_call_module") = checked(PyDescr_NewMethod(&PyBaseObject_Type, &call_method));
  module.attr("_find_member") = checked(PyDescr_NewMethod(&PyBaseObject_Type, &lookup_method));
}

}  // namespace rushlight::python
