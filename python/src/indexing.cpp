// Basic indexing: integers, slices, None and the ellipsis, which all give views.

#include <span>
#include <string>

#include "gil.h"
#include "numbers.h"
#include "numpy.h"
#include "rushlight/binding.h"
#include "rushlight/generated/functions.h"
#include "slots.h"

namespace rushlight::python {
namespace {

/// Whether the index picks elements by a list of positions or by a mask.
bool is_advanced(PyObject* index) {
  if (is_tensor(index)) {
    const Tensor& tensor = unwrap(index);
    const bool is_mask = tensor.dtype() == kBool || tensor.dtype() == kByte;
    return is_mask || (tensor.dim() > 0 && kind_of(tensor.dtype()) == NumberKind::Integer);
  }
  if (const std::optional<NumberKind> kind = numpy_number_kind(index)) {
    return kind == NumberKind::Bool;
  }
  return PyBool_Check(index) || PyList_Check(index) || PyTuple_Check(index) ||
         PyRange_Check(index) || is_numpy_array(index);
}

std::int64_t position_of(PyObject* index) {
  if (!PyLong_CheckExact(index) && is_advanced(index)) {
    throw NotImplementedError("indexing by a mask or a list of positions is not supported; got " +
                              name_of_type(index) + ", expected an int, a slice, None or ...");
  }
  if (const std::optional<std::int64_t> position = as_integer(index)) return *position;
  throw IndexError("an index must be an int, a slice, None or ...; got " + name_of_type(index));
}

/// The view that a tuple of indices selects, built from the left.
class Indexer {
 public:
  Indexer(const Tensor& tensor, std::span<PyObject* const> indices) : tensor_(tensor) {
    std::int64_t used = 0;
    for (PyObject* index : indices) used += index != Py_None && index != Py_Ellipsis;
    if (used > tensor.dim()) {
      throw IndexError("too many indices for a tensor of dimension " +
                       std::to_string(tensor.dim()) + "; got " + std::to_string(used));
    }
    ellipsis_length_ = tensor.dim() - used;
    for (PyObject* index : indices) apply(index);
  }

  /// A new tensor, even if it selects everything.
  Tensor result() && {
    if (view_.defined()) return std::move(view_);
    return tensor_.expand(tensor_.sizes());
  }

 private:
  const Tensor& current() const { return view_.defined() ? view_ : tensor_; }

  void apply(PyObject* index) {
    if (index == Py_None) {
      view_ = unsqueeze(current(), dim_++);
    } else if (index == Py_Ellipsis) {
      const std::int64_t skipped = std::exchange(ellipsis_length_, 0);
      dim_ += skipped;
      source_dim_ += skipped;
    } else if (PySlice_Check(index)) {
      apply_slice(index);
    } else {
      apply_position(position_of(index));
    }
  }

  void apply_slice(PyObject* slice) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(slice, &start, &stop, &step) != 0) throw nb::python_error();
    if (step < 0) throw ValueError("a slice's step must be positive; got " + std::to_string(step));
    const bool is_whole = start == 0 && stop == PY_SSIZE_T_MAX && step == 1;
    if (!is_whole) view_ = current().slice(dim_, start, stop, step);
    ++dim_;
    ++source_dim_;
  }

  void apply_position(std::int64_t position) {
    const std::int64_t size = current().size(dim_);
    if (position < -size || position >= size) {
      throw IndexError("index " + std::to_string(position) + " is out of bounds for dimension " +
                       std::to_string(source_dim_) + " with size " + std::to_string(size));
    }
    view_ = select(current(), dim_, position);
    ++source_dim_;
  }

  const Tensor& tensor_;
  Tensor view_;
  std::int64_t ellipsis_length_ = 0;
  /// The next dimension to index, in the view and in the original tensor.
  std::int64_t dim_ = 0;
  std::int64_t source_dim_ = 0;
};

Tensor view_at(const Tensor& tensor, PyObject* index) {
  if (!PyTuple_Check(index)) return Indexer(tensor, {&index, 1}).result();
  const auto count = static_cast<std::size_t>(PyTuple_GET_SIZE(index));
  return Indexer(tensor, {PySequence_Fast_ITEMS(index), count}).result();
}

/// As in NumPy, the values may have extra leading dimensions of size 1.
Tensor without_leading_ones(Tensor values, std::int64_t rank) {
  while (values.dim() > rank && values.size(0) == 1) values = select(values, 0, 0);
  return values;
}

void assign(const Tensor& target, PyObject* value) {
  const std::optional<Operand> source = as_operand(value);
  if (!source) throw TypeError("can assign only a tensor or a number; got " + name_of_type(value));
  const Tensor values =
      source->is_tensor() ? without_leading_ones(source->tensor(), target.dim()) : Tensor();

  const detail::ErrorContext context("__setitem__");
  std::optional<ReleasedGil> released;
  if (!is_small_cpu(target) || (values.defined() && !values.is_cpu())) released.emplace();
  if (values.defined()) {
    target.copy_(values);
  } else {
    target.fill_(*source);
  }
}

}  // namespace

PyObject* get_item(PyObject* self, PyObject* index) noexcept {
  return guarded([&] { return wrap(view_at(unwrap(self), index)); });
}

int set_item(PyObject* self, PyObject* index, PyObject* value) noexcept {
  try {
    if (value == nullptr) throw TypeError("a tensor's elements cannot be deleted");
    assign(view_at(unwrap(self), index), value);
    return 0;
  } catch (...) {
    set_python_error();
    return -1;
  }
}

}  // namespace rushlight::python
