#include "compile_structure.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>

#include "containers.h"
#include "overrides.h"
#include "size.h"
#include "types.h"

namespace rushlight::python {
namespace {

using Kind = Structure::Kind;

constexpr int kDeepest = 32;

bool same_number(double first, double second) {
  return std::bit_cast<std::uint64_t>(first) == std::bit_cast<std::uint64_t>(second) ||
         (std::isnan(first) && std::isnan(second));
}

bool is_hashable_numpy_scalar(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  return std::string_view(type->tp_name).starts_with("numpy.") &&
         PyObject_CheckBuffer(object) != 0 && type->tp_hash != PyObject_HashNotImplemented &&
         type->tp_as_mapping != nullptr && type->tp_as_mapping->mp_ass_subscript == nullptr;
}

bool same_bytes(PyObject* first, PyObject* second) {
  const auto bytes_of = [](PyObject* object) {
    return checked(PyBytes_FromObject(checked(PyMemoryView_FromObject(object)).ptr()));
  };
  return bytes_of(first).equal(bytes_of(second));
}

/// The types whose `==` is as strict as `same_value`, between two of one type.
bool compares_exactly(PyObject* object) {
  static const auto* const device_type = Py_TYPE(device_object(Device(DeviceType::CPU)).ptr());
  return PyLong_CheckExact(object) || PyUnicode_CheckExact(object) || PyBytes_CheckExact(object) ||
         Py_IS_TYPE(object, const_cast<PyTypeObject*>(device_type));
}

bool same_attributes(nb::handle first, nb::handle second,
                     std::initializer_list<const char*> names) {
  return std::ranges::all_of(names, [&](const char* name) {
    return same_value(nb::getattr(first, name).ptr(), nb::getattr(second, name).ptr());
  });
}

bool has_attributes(PyObject* object) { return Py_TYPE(object)->tp_dictoffset != 0; }

/// The dictionary of a dataclass's fields, or null.
PyObject* dataclass_fields(PyObject* object) {
  static PyObject* const name = PyUnicode_InternFromString("__dataclass_fields__");
  PyObject* fields = _PyType_Lookup(Py_TYPE(object), name);
  return fields != nullptr && PyDict_Check(fields) ? fields : nullptr;
}

Kind kind_of(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == tensor_type) return Kind::Tensor;
  if (PyTuple_Check(object)) return is_size(object) ? Kind::Leaf : Kind::Tuple;
  if (type == &PyList_Type) return Kind::List;
  if (type == &PyDict_Type || type == &PyODict_Type) return Kind::Dict;
  if (PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) == 0) return Kind::Leaf;
  if (is_tensor(object)) return Kind::Tensor;
  // What can be called, such as a module, is more than its data.
  if (dataclass_fields(object) == nullptr || type->tp_call != nullptr) return Kind::Leaf;
  if (PyODict_Check(object)) return Kind::Dict;
  return PyDict_Check(object) || PyList_Check(object) ? Kind::Leaf : Kind::Record;
}

/// Makes an object without running its class's own `__new__` or `__init__`.
nb::object instantiate(nb::handle type, PyTypeObject* base, const nb::tuple& arguments = {}) {
  return checked(
      base->tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()), arguments.ptr(), nullptr));
}

void require_success(int status) {
  if (status != 0) throw nb::python_error();
}

class Builder {
 public:
  Builder(std::span<const Structure::Node> nodes, std::span<Tensor> tensors,
          const Structure::Finish* finish)
      : nodes_(nodes), tensors_(tensors), finish_(finish) {}

  bool is_done() const { return next_node_ == nodes_.size(); }

  nb::object next() {
    const std::size_t index = next_node_++;
    const Structure::Node& node = nodes_[index];
    nb::object built = without_attributes(node);
    for (std::int32_t i = 0; i < node.attributes; ++i) {
      const nb::object name = next();
      require_success(PyObject_GenericSetAttr(built.ptr(), name.ptr(), next().ptr()));
    }
    return finish_ == nullptr ? built : (*finish_)(index, next_node_, std::move(built));
  }

 private:
  nb::object without_attributes(const Structure::Node& node) {
    switch (node.kind) {
      case Kind::Leaf: return node.object;
      case Kind::Tensor:
        next_node_ += node.items;
        return wrap(std::move(tensors_[next_tensor_++]),
                    reinterpret_cast<PyTypeObject*>(node.object.ptr()));
      case Kind::Tuple: return tuple(node);
      case Kind::List: return filled(checked(PyList_New(node.items)));
      case Kind::Dict: return dict(node);
      case Kind::Record: break;
    }
    return instantiate(node.object, &PyBaseObject_Type);
  }

  nb::object filled(nb::object sequence) {
    for (Py_ssize_t i = 0; i < Py_SIZE(sequence.ptr()); ++i) {
      PySequence_Fast_ITEMS(sequence.ptr())[i] = next().release().ptr();
    }
    return sequence;
  }

  nb::object tuple(const Structure::Node& node) {
    nb::object items = filled(checked(PyTuple_New(node.items)));
    auto* base = reinterpret_cast<PyTypeObject*>(node.object.ptr());
    if (base == &PyTuple_Type) return items;
    // The named tuples of operators are native types, which cannot be subclassed.
    if (PyType_HasFeature(base, Py_TPFLAGS_BASETYPE) != 0) base = &PyTuple_Type;
    return instantiate(node.object, base, nb::make_tuple(items));
  }

  nb::object dict(const Structure::Node& node) {
    const bool is_ordered = !node.object.is(nb::handle(&PyDict_Type));
    nb::object result = is_ordered ? instantiate(node.object, &PyODict_Type) : nb::dict();
    const auto insert = is_ordered ? PyODict_SetItem : PyDict_SetItem;
    for (std::int32_t i = 0; i < node.items; ++i) {
      const nb::object key = next();
      require_success(insert(result.ptr(), key.ptr(), next().ptr()));
    }
    return result;
  }

  std::span<const Structure::Node> nodes_;
  std::span<Tensor> tensors_;
  const Structure::Finish* finish_;
  std::size_t next_node_ = 0;
  std::size_t next_tensor_ = 0;
};

}  // namespace

bool is_plain_value(PyObject* object) {
  if (PySlice_Check(object)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(object);
    return std::ranges::all_of(std::array{slice->start, slice->stop, slice->step}, is_plain_value);
  }
  if (PyTuple_CheckExact(object)) return std::ranges::all_of(items_of(object), is_plain_value);
  return object == Py_None || object == Py_Ellipsis || object == Py_NotImplemented ||
         PyBool_Check(object) || PyFloat_CheckExact(object) || PyComplex_CheckExact(object) ||
         PyRange_Check(object) || PyType_Check(object) || compares_exactly(object) ||
         is_size(object) || is_hashable_numpy_scalar(object) || as_dtype(object) ||
         as_layout(object) || as_memory_format(object);
}

bool same_value(PyObject* first, PyObject* second) {
  if (first == second) return true;
  if (first == nullptr || second == nullptr || Py_TYPE(first) != Py_TYPE(second)) return false;
  if (PyFloat_CheckExact(first)) {
    return same_number(PyFloat_AS_DOUBLE(first), PyFloat_AS_DOUBLE(second));
  }
  if (compares_exactly(first)) return nb::handle(first).equal(nb::handle(second));
  if (PyTuple_Check(first) && !has_attributes(first)) {
    return std::ranges::equal(items_of(first), items_of(second), same_value);
  }
  if (PyComplex_CheckExact(first)) return same_attributes(first, second, {"real", "imag"});
  if (PySlice_Check(first) || PyRange_Check(first)) {
    return same_attributes(first, second, {"start", "stop", "step"});
  }
  if (PyMethod_Check(first)) return same_attributes(first, second, {"__func__", "__self__"});
  return is_hashable_numpy_scalar(first) && same_bytes(first, second);
}

void Structure::append_whole(PyObject* leaf, Parts& parts) {
  if (parts.objects != nullptr) parts.objects->push_back(nb::borrow(leaf));
  append_leaf(leaf);
}

void Structure::append(PyObject* tree, Parts& parts, int depth) {
  const Kind kind = kind_of(tree);
  if (kind != Kind::Tensor) {
    parts.is_too_deep |= kind != Kind::Leaf && depth == kDeepest;
    if (kind == Kind::Leaf || parts.is_too_deep ||
        (parts.is_leaf && nb::cast<bool>(parts.is_leaf(nb::handle(tree))))) {
      append_whole(tree, parts);
      return;
    }
  }
  const std::size_t index = nodes_.size();
  nodes_.push_back({kind, 0, 0, nb::borrow(nb::handle(Py_TYPE(tree)))});
  if (parts.objects != nullptr) parts.objects->push_back(nb::borrow(tree));

  if (kind == Kind::Tensor) {
    parts.tensors.push_back(unwrap(tree));
    parts.has_overrides |= !Py_IS_TYPE(tree, tensor_type) && class_overrides(tree);
    PyObject* attributes = reinterpret_cast<TensorObject*>(tree)->dict;
    if (attributes != nullptr && PyDict_GET_SIZE(attributes) != 0) {
      nodes_[index].items = 1;
      append_whole(attributes, parts);
    }
    return;
  }
  const nb::object kept = nb::borrow(tree);
  const std::int32_t items = append_items(kind, tree, parts, depth + 1);
  const std::int32_t attributes = append_attributes(tree, parts, depth + 1);
  nodes_[index].items = items;
  nodes_[index].attributes = attributes;
}

std::int32_t Structure::append_items(Kind kind, PyObject* container, Parts& parts, int depth) {
  std::int32_t count = 0;
  if (kind == Kind::Tuple || kind == Kind::List) {
    for (; count < Py_SIZE(container); ++count) append(items_of(container)[count], parts, depth);
  } else if (PyDict_CheckExact(container)) {
    for (const auto [key, value] : nb::borrow<nb::dict>(container)) {
      append_whole(key.ptr(), parts);
      append(value.ptr(), parts, depth);
      ++count;
    }
  } else if (kind == Kind::Dict) {
    for (const nb::handle item : nb::handle(&PyODict_Type).attr("items")(nb::handle(container))) {
      append_whole(items_of(item.ptr())[0], parts);
      append(items_of(item.ptr())[1], parts, depth);
      ++count;
    }
  }
  return count;
}

std::int32_t Structure::append_attributes(PyObject* record, Parts& parts, int depth) {
  if (PyType_HasFeature(Py_TYPE(record), Py_TPFLAGS_HEAPTYPE) == 0) return 0;
  std::int32_t count = 0;
  const auto add = [&](nb::handle name, nb::handle value) {
    append_whole(name.ptr(), parts);
    append(value.ptr(), parts, depth);
    ++count;
  };
  if (has_attributes(record)) {
    const nb::object attributes = checked(PyObject_GenericGetDict(record, nullptr));
    for (const auto [name, value] : nb::borrow<nb::dict>(attributes)) add(name, value);
  }
  if (PyObject* fields = dataclass_fields(record)) {
    for (const auto [name, field] : nb::borrow<nb::dict>(fields)) {
      PyObject* slot = _PyType_Lookup(Py_TYPE(record), name.ptr());
      if (slot == nullptr || !Py_IS_TYPE(slot, &PyMemberDescr_Type)) continue;
      if (const nb::object value = nb::getattr(record, name, nb::handle())) add(name, value);
    }
  }
  return count;
}

nb::object Structure::build(std::span<Tensor> tensors) const {
  return Builder(nodes_, tensors, nullptr).next();
}

nb::list Structure::build_all(std::span<Tensor> tensors, const Finish& finish) const {
  nb::list trees;
  for (Builder builder(nodes_, tensors, &finish); !builder.is_done();) trees.append(builder.next());
  return trees;
}

bool Structure::operator==(const Structure& other) const {
  return std::ranges::equal(nodes_, other.nodes_, [](const Node& first, const Node& second) {
    return first.kind == second.kind && first.items == second.items &&
           first.attributes == second.attributes &&
           (first.object.is(second.object) || same_value(first.object.ptr(), second.object.ptr()));
  });
}

int Structure::traverse(visitproc visit, void* arg) const {
  for (const Node& node : nodes_) Py_VISIT(node.object.ptr());
  return 0;
}

}  // namespace rushlight::python
