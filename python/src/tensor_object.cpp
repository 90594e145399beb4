#include "tensor_object.h"

#include <structmember.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "autograd.h"
#include "gil.h"
#include "module.h"
#include "rushlight/binding.h"
#include "slots.h"

namespace rushlight::python {

PyTypeObject* tensor_type = nullptr;

namespace {

TensorObject* fields_of(PyObject* object) { return reinterpret_cast<TensorObject*>(object); }

// While C++ holds the tensor too, it owns a reference to the object that is not reported here. The
// collector then counts the object as reachable from outside, and leaves its attributes alone.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(fields_of(self)->dict);
  return visit_callbacks(fields_of(self)->tensor, visit, arg);
}

int clear(PyObject* self) {
  Py_CLEAR(fields_of(self)->dict);
  return 0;
}

void deallocate(PyObject* self) {
  TensorObject* fields = fields_of(self);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  detail::detach_wrapper(fields->tensor);
  if (fields->weak_references != nullptr) PyObject_ClearWeakRefs(self);
  clear(self);
  std::destroy_at(&fields->tensor);
  type->tp_free(self);
  Py_DECREF(type);
}

Py_hash_t hash(PyObject* self) { return reinterpret_cast<Py_hash_t>(self); }

PyMemberDef members[] = {
    {"__dictoffset__", T_PYSSIZET, offsetof(TensorObject, dict), READONLY, nullptr},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references), READONLY, nullptr},
    {},
};

PyGetSetDef properties[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr},
    {},
};

nb::object allocate(PyTypeObject* type) {
#if PY_VERSION_HEX < 0x030C0000
  // Allocating could run the collector, and through it code that wraps the same tensor first.
  const bool collects = PyGC_Disable() != 0;
  PyObject* object = type->tp_alloc(type, 0);
  if (collects) PyGC_Enable();
  return checked(object);
#else
  return checked(type->tp_alloc(type, 0));
#endif
}

char type_doc[] = "A strided view of numbers of one dtype on one device. Make one with `tensor`.";

}  // namespace

nb::object wrap(Tensor tensor, PyTypeObject* type) {
  if (void* existing = detail::wrapper_of(tensor)) {
    return nb::borrow(static_cast<PyObject*>(existing));
  }
  nb::object object = allocate(type);
  const Tensor* owned = std::construct_at(&fields_of(object.ptr())->tensor, std::move(tensor));
  detail::attach_wrapper(*owned, object.ptr());
  return object;
}

void add_property(const char* name, nb::handle getter, nb::handle setter, const char* doc) {
  const nb::object property = nb::handle(&PyProperty_Type)(getter, setter, nb::none(), doc);
  property.attr("__set_name__")(nb::handle(tensor_type), name);
  nb::setattr(tensor_type, name, property);
}

void bind_tensor_type(nb::module_& module) {
  std::vector<PyType_Slot> slots = {
      slot(Py_tp_new, construct_tensor),
      slot(Py_tp_dealloc, deallocate),
      slot(Py_tp_traverse, traverse),
      slot(Py_tp_clear, clear),
      slot(Py_tp_hash, hash),
      slot(Py_tp_members, members),
      slot(Py_tp_getset, properties),
      slot(Py_tp_doc, type_doc),
  };
  for (const PyType_Slot& operation : overridable_slots()) slots.push_back(operation);
  slots.push_back({0, nullptr});

  PyType_Spec spec = {
      .name = "rushlight.Tensor",
      .basicsize = sizeof(TensorObject),
      .itemsize = 0,
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
      .slots = slots.data(),
  };
  nb::object type = checked(PyType_FromSpec(&spec));
  module.attr("Tensor") = type;
  tensor_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
  detail::set_wrapper_hooks({retain_object, release_object});
}

}  // namespace rushlight::python
