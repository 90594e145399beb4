// The base of compiled functions, which holds their traces. rushlight/_compile has the rest.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <structmember.h>

#include <cstddef>

#include "claims.h"
#include "compile_call.h"
#include "compile_watch.h"
#include "module.h"
#include "slots.h"

namespace rushlight::python {
namespace {

struct Compiled {
  PyObject base;
  vectorcallfunc vectorcall;
  PyObject* function;
  /// If it is set, the exception's message for a call that would run eagerly.
  PyObject* refusal;
  detail::TraceCache* cache;
  /// Those that the cache has not seen.
  std::int64_t eager_calls;
};

Compiled* fields_of(nb::handle object) { return reinterpret_cast<Compiled*>(object.ptr()); }

PyTypeObject* compiled_type = nullptr;

/// Guarded by the interpreter's lock.
bool forces_eager = false;

PyObject* call(PyObject* self, PyObject* const* values, std::size_t count,
               PyObject* keywords) noexcept {
  Compiled* fields = fields_of(self);
  if (forces_eager) {
    ++fields->eager_calls;
    return vectorcall(fields->function, values, count, keywords);
  }
  return guarded([&] {
    PythonCall invocation(self, fields->function, values, count, keywords);
    const char* obstacle = invocation.obstacle();
    if (obstacle == nullptr || detail::is_tracing()) {
      if (Claim::any()) invocation.wait_for_turn();
      fields->cache->call(invocation);
    } else {
      ++fields->eager_calls;
      invocation.run_eagerly();
      nb::handle(self).attr("_warn_of")(obstacle);
    }
    if (fields->refusal != nullptr && invocation.ran_eagerly() && !detail::is_tracing()) {
      PyErr_SetObject(PyExc_RuntimeError, fields->refusal);
      throw nb::python_error();
    }
    return invocation.take_result();
  });
}

PyObject* construct(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) noexcept {
  return guarded([&] {
    const nb::object function = nb::handle(arguments)[0];
    nb::object self = checked(type->tp_alloc(type, 0));
    fields_of(self)->vectorcall = call;
    fields_of(self)->function = Py_NewRef(function.ptr());
    fields_of(self)->cache = std::make_unique<detail::TraceCache>().release();
    return self;
  });
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  const Compiled* fields = fields_of(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(fields->function);
  if (fields->cache == nullptr) return 0;
  int status = 0;
  fields->cache->visit([&](const detail::Circumstances& circumstances) {
    if (status != 0) return;
    status = static_cast<const PythonCircumstances&>(circumstances).traverse(visit, arg);
  });
  return status;
}

int clear(PyObject* self) {
  Compiled* fields = fields_of(self);
  if (fields->cache != nullptr) fields->cache->clear();
  Py_XSETREF(fields->function, Py_NewRef(Py_None));
  return 0;
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  delete fields_of(self)->cache;
  Py_XDECREF(fields_of(self)->function);
  Py_XDECREF(fields_of(self)->refusal);
  type->tp_free(self);
  Py_DECREF(type);
}

/// It becomes a method if the function would.
PyObject* bind_to(PyObject* self, PyObject* instance, PyObject* /*owner*/) noexcept {
  PyObject* function = fields_of(self)->function;
  const bool binds = Py_TYPE(function)->tp_descr_get != nullptr && !PyMethod_Check(function) &&
                     !Py_IS_TYPE(function, &PyStaticMethod_Type);
  return instance != nullptr && binds ? PyMethod_New(self, instance) : Py_NewRef(self);
}

PyMemberDef members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(Compiled, vectorcall), READONLY, nullptr},
    {"_refusal", T_OBJECT, offsetof(Compiled, refusal), 0, nullptr},
    {},
};

void bind_compiled_type(nb::module_& module) {
  PyType_Slot slots[] = {
      slot(Py_tp_new, construct),          slot(Py_tp_dealloc, deallocate),
      slot(Py_tp_traverse, traverse),      slot(Py_tp_clear, clear),
      slot(Py_tp_call, PyVectorcall_Call), slot(Py_tp_descr_get, bind_to),
      slot(Py_tp_members, members),        {0, nullptr},
  };
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE |
                              Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL;
  PyType_Spec spec = {"rushlight._C._Compiled", sizeof(Compiled), 0, kFlags, slots};
  nb::object type = checked(PyType_FromSpec(&spec));
  module.attr("_Compiled") = type;
  compiled_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

Compiled& require_compiled(nb::handle object) {
  if (PyObject_TypeCheck(object.ptr(), compiled_type)) return *fields_of(object);
  throw TypeError("got a " + name_of_type(object) + "; expected a compiled function");
}

nb::tuple stats_of(nb::handle object) {
  const Compiled& compiled = require_compiled(object);
  const CompileStats stats = compiled.cache->stats();
  return nb::make_tuple(stats.traces, stats.replays, stats.eager_calls + compiled.eager_calls,
                        stats.cached, stats.recorded_steps, stats.steps);
}

void forget_traces(nb::handle object) {
  Compiled& compiled = require_compiled(object);
  compiled.cache->clear();
  Py_CLEAR(compiled.refusal);
}

void run_untraced(nb::callable function, const std::vector<Tensor>& tensors) {
  const std::shared_ptr<PyObject> kept(function.release().ptr(), release_object);
  const auto work = [kept](TensorList present) {
    const Reentry reentry;
    nb::list objects;
    for (const Tensor& tensor : present) objects.append(wrap(tensor));
    call_python(kept.get(), objects);
  };
  detail::run_untraced(work, tensors);
}

}  // namespace

void bind_compile(nb::module_& module) {
  using namespace nb::literals;
  bind_compiled_type(module);
  module.def("_compile_stats", stats_of);
  module.def("_forget_traces", forget_traces);
  module.def("_force_eager", [](bool forced) { forces_eager = forced; });
  module.def("_is_tracing", detail::is_tracing);
  module.def("_stop_tracing", detail::stop_tracing);
  module.def("_run_untraced", run_untraced);
  module.def("_observer", Watch::current_observer);
  module.def(
      "_is_plain_value", [](nb::handle object) { return is_plain_value(object.ptr()); },
      "object"_a.none());
  module.def(
      "_same_value",
      [](nb::handle first, nb::handle second) { return same_value(first.ptr(), second.ptr()); },
      "first"_a.none(), "second"_a.none());
}

}  // namespace rushlight::python
