// Turns what stands between Python's brackets into the indices of rushlight/indexing.h.

#include "rushlight/indexing.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "claims.h"
#include "containers.h"
#include "creation.h"
#include "numbers.h"
#include "numpy.h"
#include "rushlight/binding.h"
#include "slots.h"

namespace rushlight::python {
namespace {

using indexing::TensorIndex;
using Indices = ArrayRef<TensorIndex>;

bool is_index_sequence(PyObject* object) {
  return PySequence_Check(object) != 0 && !PyUnicode_Check(object) && !PyBytes_Check(object);
}

indexing::Slice read_slice(PyObject* slice) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(slice, &start, &stop, &step) != 0) throw nb::python_error();
  return {start, stop, step};
}

/// A sequence or a NumPy array, as a mask or as positions.
Tensor read_array(PyObject* object) {
  Tensor array = from_data(object, Device(kCPU), /*copy=*/false);
  if (array.dtype() == kBool || array.dtype() == kByte) return array;
  return kind_of(array.dtype()) == NumberKind::Integer || array.numel() == 0 ? array.to(kLong)
                                                                             : array;
}

TensorIndex read_index(PyObject* object) {
  if (PySlice_Check(object)) return read_slice(object);
  if (object == Py_None) return indexing::None;
  if (object == Py_Ellipsis) return indexing::Ellipsis;
  if (!PyLong_CheckExact(object)) {
    if (is_tensor(object)) return unwrap(object);
    const std::optional<NumberKind> kind = numpy_number_kind(object);
    if (PyBool_Check(object) || kind == NumberKind::Bool) return PyObject_IsTrue(object) == 1;
    if (!kind && is_index_sequence(object)) return read_array(object);
  }
  if (const std::optional<std::int64_t> position = as_integer(object)) return *position;
  throw IndexError("an index must be an int, a slice, None, ..., a mask or positions; got " +
                   name_of_type(object));
}

/// As in PyTorch, so does a short list that holds anything but numbers.
bool counts_as_tuple(PyObject* index) {
  constexpr Py_ssize_t kLongList = 32;
  if (!PyList_Check(index) || PyList_GET_SIZE(index) >= kLongList) return PyTuple_Check(index);
  return std::ranges::any_of(items_of(index), [](PyObject* item) {
    return is_tensor(item) || is_index_sequence(item) || PySlice_Check(item) ||
           item == Py_Ellipsis || item == Py_None;
  });
}

/// Returns `use(indices)`. The usual few stay off the heap.
template <class Use>
auto with_indices(PyObject* index, const Use& use) {
  if (!counts_as_tuple(index)) return use(Indices(read_index(index)));
  // Reading an item may run Python code, which could change a list.
  const nb::object tuple = checked(PySequence_Tuple(index));
  const std::span items = items_of(tuple);
  if (items.size() == 2) return use(Indices({read_index(items[0]), read_index(items[1])}));
  std::vector<TensorIndex> indices;
  indices.reserve(items.size());
  for (PyObject* item : items) indices.push_back(read_index(item));
  return use(Indices(indices));
}

bool moves_elements(const TensorIndex& index) { return index.is_tensor() || index.is_boolean(); }

bool are_small_cpu(Indices indices) {
  return std::ranges::all_of(indices, [](const TensorIndex& index) {
    return !index.is_tensor() || is_small_cpu(index.tensor());
  });
}

/// The same as `work_on`, with the tensors among the indices added to the uses.
template <class Work>
auto work_at(Uses others, Indices indices, bool is_small, const Work& work) {
  if (is_small && !Claim::any()) return work();
  std::vector<Use> uses(others.begin(), others.end());
  for (const TensorIndex& index : indices) {
    if (index.is_tensor()) uses.push_back(reads(index.tensor()));
  }
  return work_on(uses, is_small, work);
}

Tensor read(const Tensor& self, Indices indices) {
  if (std::ranges::none_of(indices, moves_elements)) return self.index(indices);
  const bool is_small = is_small_cpu(self) && are_small_cpu(indices);
  // While a second handle exists, the library can make more without the lock.
  const Tensor held = is_small ? Tensor() : self;
  return work_at({reads(self)}, indices, is_small, [&] { return self.index(indices); });
}

void write(const Tensor& self, Indices indices, const Operand& values) {
  // The view comes first, since its size and not the tensor's says how long the work takes.
  const bool is_view = self.layout() == kStrided && std::ranges::none_of(indices, moves_elements);
  const Tensor target = is_view ? self.index(indices) : self;
  const Tensor source = values.is_tensor() ? values.tensor() : Tensor();
  work_at({writes(target), reads(values)}, indices,
          is_small_cpu(target) && are_small_cpu(indices) && (!source.defined() || source.is_cpu()),
          [&] { target.index_put_(is_view ? Indices() : indices, values); });
}

}  // namespace

PyObject* get_item(PyObject* self, PyObject* index) noexcept {
  return guarded([&] {
    return wrap(with_indices(index, [&](Indices indices) { return read(unwrap(self), indices); }));
  });
}

int set_item(PyObject* self, PyObject* index, PyObject* value) noexcept {
  try {
    if (value == nullptr) throw TypeError("a tensor's elements cannot be deleted");
    const std::optional<Operand> values = as_operand(value);
    if (!values)
      throw TypeError("can assign only a tensor or a number; got " + name_of_type(value));
    with_indices(index, [&](Indices indices) {
      const detail::ErrorContext context("__setitem__");
      write(unwrap(self), indices, *values);
    });
    return 0;
  } catch (...) {
    set_python_error();
    return -1;
  }
}

}  // namespace rushlight::python
