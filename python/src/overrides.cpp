#include "overrides.h"

#include <nanobind/stl/optional.h>
#include <structmember.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "containers.h"
#include "gil.h"
#include "module.h"
#include "slots.h"

namespace rushlight::python {

int threads_in_mode = 0;

namespace {

using namespace nb::literals;

/// Which overrides a thread ignores.
enum class Ignored : std::uint8_t { None, Classes, All };

thread_local Ignored ignored = Ignored::None;
thread_local bool in_mode = false;

nb::handle protocol_name;
/// A class whose `__torch_function__` is this counts as a plain tensor.
nb::handle opt_out;

bool argument_overrides(PyObject* object) {
  if (!is_tuple_or_list(object)) return class_overrides(object);
  return std::ranges::any_of(items_of(object), class_overrides);
}

bool mode_is_active() { return threads_in_mode != 0 && in_mode && ignored != Ignored::All; }

/// A context manager that ignores at least the overrides `kLevel`.
template <Ignored kLevel>
struct Ignoring {
  void enter() { outer = std::exchange(ignored, std::max(ignored, kLevel)); }
  void exit(const nb::args& /*exception*/) const { ignored = outer; }

  Ignored outer = Ignored::None;
};

template <Ignored kLevel>
void bind_ignoring(nb::module_& module, const char* name, const char* doc) {
  nb::class_<Ignoring<kLevel>>(module, name, doc)
      .def(nb::init<>())
      .def("__enter__", &Ignoring<kLevel>::enter)
      .def("__exit__", &Ignoring<kLevel>::exit);
}

/// Makes any function or method take part, at the cost of a few comparisons.
struct Overridable {
  PyObject base;
  vectorcallfunc vectorcall;
  PyObject* function;
  /// What an override is told was called, if not this object.
  PyObject* public_form;
  PyObject* dict;
};

Overridable* fields_of(PyObject* object) { return reinterpret_cast<Overridable*>(object); }

PyObject* call(PyObject* self, PyObject* const* values, std::size_t count,
               PyObject* keywords) noexcept {
  const Overridable* fields = fields_of(self);
  const Objects arguments = all_arguments(values, PyVectorcall_NARGS(count), keywords);
  if (!is_overridden(nullptr, arguments)) {
    return vectorcall(fields->function, values, count, keywords);
  }
  PyObject* function = fields->public_form != nullptr ? fields->public_form : self;
  return guarded([&] { return call_override(function, nullptr, arguments, keywords); });
}

PyObject* construct(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) noexcept {
  PyObject* function = nullptr;
  if (PyArg_UnpackTuple(arguments, type->tp_name, 1, 1, &function) == 0) return nullptr;
  PyObject* self = type->tp_alloc(type, 0);
  if (self == nullptr) return nullptr;
  fields_of(self)->vectorcall = call;
  fields_of(self)->function = Py_NewRef(function);
  return self;
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  Py_DECREF(fields_of(self)->function);
  Py_XDECREF(fields_of(self)->public_form);
  Py_XDECREF(fields_of(self)->dict);
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* bind_to(PyObject* self, PyObject* instance, PyObject* /*owner*/) noexcept {
  return instance == nullptr ? Py_NewRef(self) : PyMethod_New(self, instance);
}

PyObject* represent(PyObject* self) noexcept { return PyObject_Repr(fields_of(self)->function); }

/// It is pickled by name, as functions are.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) noexcept {
  return PyObject_GetAttrString(self, "__qualname__");
}

PyMemberDef members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(Overridable, vectorcall), READONLY, nullptr},
    {"__dictoffset__", T_PYSSIZET, offsetof(Overridable, dict), READONLY, nullptr},
    {"public_form", T_OBJECT_EX, offsetof(Overridable, public_form), 0, nullptr},
    {},
};

PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr},
    {},
};

PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};

void bind_overridable(nb::module_& module) {
  PyType_Slot slots[] = {
      slot(Py_tp_new, construct),
      slot(Py_tp_dealloc, deallocate),
      slot(Py_tp_call, PyVectorcall_Call),
      slot(Py_tp_descr_get, bind_to),
      slot(Py_tp_repr, represent),
      slot(Py_tp_members, members),
      slot(Py_tp_getset, properties),
      slot(Py_tp_methods, methods),
      {0, nullptr},
  };
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE |
                              Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
  PyType_Spec spec = {"rushlight._C._Overridable", sizeof(Overridable), 0, kFlags, slots};
  module.attr("_Overridable") = checked(PyType_FromSpec(&spec));
}

nb::object call_plainly(nb::handle function, nb::handle /*types*/, nb::handle arguments,
                        const std::optional<nb::dict>& keywords) {
  const nb::tuple by_position(arguments);
  const Ignored outer = std::exchange(ignored, std::max(ignored, Ignored::Classes));
  PyObject* result = run_or_park([&] {
    return PyObject_Call(function.ptr(), by_position.ptr(), keywords ? keywords->ptr() : nullptr);
  });
  ignored = outer;
  return checked(result);
}

}  // namespace

bool class_overrides(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == tensor_type || PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) == 0) return false;
  const PyObject* found = _PyType_Lookup(type, protocol_name.ptr());
  return found != nullptr && found != opt_out.ptr();
}

bool finds_override(PyObject* self, Objects arguments) {
  if (mode_is_active()) return true;
  const bool found = (self != nullptr && class_overrides(self)) ||
                     std::ranges::any_of(arguments, argument_overrides);
  return found && ignored == Ignored::None;
}

nb::object call_override(nb::handle function, PyObject* self, Objects arguments,
                         PyObject* keywords) {
  static nb::handle dispatch;
  if (!dispatch) {
    dispatch = nb::getattr(nb::module_::import_("rushlight.overrides"), "_dispatch").release();
  }
  const std::size_t named = keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords);
  nb::list by_position;
  if (self != nullptr) by_position.append(nb::handle(self));
  for (PyObject* value : arguments.first(arguments.size() - named)) {
    by_position.append(nb::handle(value));
  }
  const nb::dict by_name;
  for (std::size_t i = 0; i < named; ++i) {
    by_name[nb::handle(PyTuple_GET_ITEM(keywords, i))] = nb::handle(arguments.last(named)[i]);
  }
  return call_python(dispatch, function, nb::tuple(by_position), by_name);
}

void bind_overrides(nb::module_& module) {
  protocol_name = checked(PyUnicode_InternFromString("__torch_function__")).release();
  bind_overridable(module);
  bind_ignoring<Ignored::Classes>(module, "DisableTorchFunctionSubclass",
                                  "Ignores the `__torch_function__` of arguments in a block.");
  bind_ignoring<Ignored::All>(module, "DisableTorchFunction",
                              "Ignores every `__torch_function__` in a block, those of modes too.");
  module.def("_disabled_torch_function_impl", call_plainly, "func"_a, "types"_a.none(),
             "args"_a = nb::tuple(), "kwargs"_a = nb::none());
  opt_out = nb::getattr(module, "_disabled_torch_function_impl").release();

  module.def(
      "_class_overrides",
      [](nb::handle object) { return class_overrides(object.ptr()) && ignored == Ignored::None; },
      "object"_a.none());
  module.def("_mode_is_active", mode_is_active);
  module.def("_set_in_mode", [](bool entered) {
    threads_in_mode += static_cast<int>(entered) - static_cast<int>(in_mode);
    in_mode = entered;
  });
}

}  // namespace rushlight::python
