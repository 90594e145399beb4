#include "size.h"

#include <utility>

#include "module.h"
#include "slots.h"

namespace rushlight::python {
namespace {

PyTypeObject* size_type = nullptr;

nb::object allocate_size(Py_ssize_t length) {
  nb::object size = checked(size_type->tp_alloc(size_type, length));
#if PY_VERSION_HEX >= 0x030E0000
  // Tuples cache their hash, and zeroed memory would read as a hash of zero.
  reinterpret_cast<PyTupleObject*>(size.ptr())->ob_hash = -1;
#endif
  return size;
}

nb::object filled(nb::object tuple, IntArrayRef values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, checked(PyLong_FromLongLong(values[i])).release().ptr());
  }
  return tuple;
}

nb::object size_from(nb::handle iterable) {
  const nb::tuple items(iterable);
  nb::object size = allocate_size(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    PyTuple_SET_ITEM(size.ptr(), i, checked(PyNumber_Index(items[i].ptr())).release().ptr());
  }
  return size;
}

PyObject* construct(PyTypeObject* /*type*/, PyObject* arguments, PyObject* keywords) noexcept {
  return guarded(
      [&] { return size_from(checked(PyTuple_Type.tp_new(&PyTuple_Type, arguments, keywords))); });
}

PyObject* subscript(PyObject* self, PyObject* index) noexcept {
  PyObject* result = PyTuple_Type.tp_as_mapping->mp_subscript(self, index);
  return PySlice_Check(index) ? guarded([&] { return size_from(checked(result)); }) : result;
}

PyObject* concatenate(PyObject* left, PyObject* right) noexcept {
  if (!PyTuple_Check(left) || !PyTuple_Check(right)) Py_RETURN_NOTIMPLEMENTED;
  return guarded(
      [&] { return size_from(checked(PyTuple_Type.tp_as_sequence->sq_concat(left, right))); });
}

PyObject* repeat(PyObject* self, Py_ssize_t count) noexcept {
  return guarded(
      [&] { return size_from(checked(PyTuple_Type.tp_as_sequence->sq_repeat(self, count))); });
}

PyObject* represent(PyObject* self) noexcept {
  return guarded([&] { return nb::str("torch.Size({})").format(nb::list(nb::handle(self))); });
}

PyObject* count_elements(PyObject* self, PyObject* /*unused*/) noexcept {
  return guarded([&] { return nb::module_::import_("math").attr("prod")(nb::handle(self)); });
}

PyObject* reduce(PyObject* self, PyObject* /*unused*/) noexcept {
  return guarded([&] {
    return nb::make_tuple(nb::handle(size_type), nb::make_tuple(nb::tuple(nb::handle(self))));
  });
}

PyMethodDef methods[] = {
    {"__reduce__", reduce, METH_NOARGS, nullptr},
    {"numel", count_elements, METH_NOARGS, "The number of elements in a tensor of this shape."},
    {},
};

char doc[] = "A tensor's shape: a tuple of ints whose slices, sums and repeats are sizes too.";

}  // namespace

nb::object size_object(IntArrayRef sizes) { return filled(allocate_size(sizes.size()), sizes); }

bool is_size(nb::handle object) { return Py_IS_TYPE(object.ptr(), size_type); }

nb::object tuple_of(IntArrayRef values) {
  return filled(checked(PyTuple_New(values.size())), values);
}

void bind_size(nb::module_& module) {
  PyType_Slot slots[] = {
      slot(Py_tp_base, &PyTuple_Type), slot(Py_tp_new, construct), slot(Py_mp_subscript, subscript),
      slot(Py_nb_add, concatenate),    slot(Py_sq_repeat, repeat), slot(Py_tp_repr, represent),
      slot(Py_tp_methods, methods),    slot(Py_tp_doc, doc),       {0, nullptr},
  };
  PyType_Spec spec = {"rushlight.Size", 0, 0, Py_TPFLAGS_DEFAULT, slots};
  nb::object type = checked(PyType_FromSpec(&spec));
  module.attr("Size") = type;
  size_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

}  // namespace rushlight::python
