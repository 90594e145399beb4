#include "nested_sequences.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "containers.h"
#include "gil.h"
#include "numbers.h"
#include "numpy.h"
#include "rushlight/creation.h"

namespace rushlight::python {
namespace {

/// Collects the numbers of a nested sequence in row-major order, and infers their dtype.
class SequenceReader {
 public:
  SequenceReader(nb::handle data, std::optional<ScalarType> dtype) : wanted_(dtype) {
    measure(data);
    read(data, 0);
  }

  Tensor to_tensor(std::optional<Device> device) && {
    const ScalarType dtype = wanted_.value_or(inferred_.value_or(get_default_dtype()));
    if (has_huge_integer_ && kind_of(dtype) == NumberKind::Integer) {
      throw ValueError("tensor: an integer does not fit in " + std::string(to_string(dtype)));
    }
    const TensorData data(sizes_, std::move(values_));
    return without_gil([&] { return tensor(data, TensorOptions(dtype).device(device)); });
  }

 private:
  /// The first element at each depth gives the shape.
  void measure(nb::handle data) {
    for (nb::object item = nb::borrow(data); is_sequence(item);) {
      if (sizes_.size() == kMaxRank) {
        throw ValueError("tensor: the data contains itself, or is nested more than " +
                         std::to_string(kMaxRank) + " deep");
      }
      sizes_.push_back(static_cast<std::int64_t>(nb::len(item)));
      is_empty_ = sizes_.back() == 0;
      if (is_empty_) return;
      item = checked(PySequence_GetItem(item.ptr(), 0));
    }
    std::size_t count = 1;
    for (const std::int64_t size : sizes_) {
      if (__builtin_mul_overflow(count, size, &count)) throw std::bad_alloc();
    }
    values_.reserve(count);
  }

  void read(nb::handle item, std::size_t dim) {
    if (dim == sizes_.size()) return read_number(item);
    if (!is_sequence(item)) {
      throw TypeError("tensor: expected a sequence at dim " + std::to_string(dim) + "; got " +
                      name_of_type(item));
    }
    if (is_numpy_array(item) && read_array(item, dim)) return;
    // Rows that share rows can spell a shape of 2^60 empty lists in a few hundred bytes.
    if (is_empty_ && !checked_rows_.try_emplace({item.ptr(), dim}, nb::borrow(item)).second) return;
    const nb::object row = row_of(item, dim);
    // Reading an element may run Python code that changes the list, so its length is never assumed.
    for (std::int64_t i = 0;; ++i) {
      check_length(dim, PySequence_Fast_GET_SIZE(row.ptr()));
      if (i == sizes_[dim]) break;
      read(nb::borrow(PySequence_Fast_GET_ITEM(row.ptr(), i)), dim + 1);
    }
  }

  /// A list or a tuple. Iterating over another sequence need not stop at its length, or at all.
  nb::object row_of(nb::handle sequence, std::size_t dim) const {
    if (PyList_CheckExact(sequence.ptr()) || PyTuple_CheckExact(sequence.ptr()))
      return nb::borrow(sequence);
    check_length(dim, static_cast<std::int64_t>(nb::len(sequence)));
    const nb::object iterator = checked(PyObject_GetIter(sequence.ptr()));
    nb::list items;
    while (std::cmp_less(items.size(), sizes_[dim])) {
      const nb::object item = nb::steal(PyIter_Next(iterator.ptr()));
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      if (!item) break;
      items.append(item);
    }
    return items;
  }

  void check_length(std::size_t dim, std::int64_t length) const {
    if (length == sizes_[dim]) return;
    throw ValueError("tensor: expected a sequence of length " + std::to_string(sizes_[dim]) +
                     " at dim " + std::to_string(dim) + "; got " + std::to_string(length));
  }

  /// Reads a whole array at once, if it has the shape that is expected here.
  bool read_array(nb::handle array, std::size_t dim) {
    const Tensor source = borrow_or_copy_array(array).contiguous();
    infer(source.dtype());
    if (source.sizes() != IntArrayRef(sizes_).slice(dim)) return false;
    const auto* element = static_cast<const std::byte*>(source.data_ptr());
    for (std::int64_t i = 0; i < source.numel(); ++i, element += source.element_size()) {
      values_.push_back(Scalar::load(element, source.dtype()));
    }
    return true;
  }

  void read_number(nb::handle item) {
    if (PyFloat_CheckExact(item.ptr())) return append(PyFloat_AS_DOUBLE(item.ptr()), floating_);
    if (PyLong_Check(item.ptr()) && !PyBool_Check(item.ptr())) return read_integer(item);
    if (is_tensor(item)) return read_tensor(unwrap(item));
    const std::optional<Scalar> number = as_number(item);
    if (!number) throw_not_a_number(item);
    if (numpy_number_kind(item)) return append(*number, numpy_dtype(item));
    if (number->kind() == NumberKind::Complex) return append(*number, to_complex(floating_));
    append(*number, number->kind() == NumberKind::Floating ? floating_ : number->type());
  }

  void read_integer(nb::handle item) {
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(item.ptr(), &overflow);
    if (overflow == 0) return append(value, kLong);
    if (wanted_ == kUInt64) return append(*as_number(item), kLong);
    // It may yet turn out to stand among floats.
    has_huge_integer_ = true;
    append(static_cast<double>(nb::float_(item)), kLong);
  }

  void read_tensor(const Tensor& item) {
    if (item.numel() != 1) {
      throw ValueError("tensor: a tensor in a sequence must have one element; got shape " +
                       to_string(item.sizes()));
    }
    append(read_item(item), item.dtype());
  }

  [[noreturn]] void throw_not_a_number(nb::handle item) const {
    const std::string message = "tensor: expected a number at dim " +
                                std::to_string(sizes_.size()) + "; got " + name_of_type(item);
    if (wanted_ || is_sequence(item)) throw TypeError(message);
    throw DTypeError(message);
  }

  void append(const Scalar& value, ScalarType dtype) {
    values_.push_back(value);
    infer(dtype);
  }

  void infer(ScalarType dtype) {
    if (!wanted_ && dtype != inferred_) inferred_ = promote_types(inferred_.value_or(dtype), dtype);
  }

  const std::optional<ScalarType> wanted_;
  const ScalarType floating_ = get_default_dtype();
  std::optional<ScalarType> inferred_;
  bool has_huge_integer_ = false;
  bool is_empty_ = false;
  /// By address and dimension. They are held, so that no other object gets the address.
  std::map<std::pair<PyObject*, std::size_t>, nb::object> checked_rows_;
  std::vector<std::int64_t> sizes_;
  std::vector<Scalar> values_;
};

}  // namespace

bool is_sequence(nb::handle object) {
  PyObject* raw = object.ptr();
  if (is_tuple_or_list(object)) return true;
  if (PyUnicode_Check(raw) || PyBytes_Check(raw)) {
    throw TypeError("tensor: expected numbers; got " + name_of_type(object));
  }
  if (is_numpy_array(object)) return numpy_rank(object) > 0;
  return !is_tensor(object) && !is_numpy_scalar(object) && PySequence_Check(raw) != 0;
}

Tensor from_sequence(nb::handle data, std::optional<ScalarType> dtype,
                     std::optional<Device> device) {
  return SequenceReader(data, dtype).to_tensor(device);
}

}  // namespace rushlight::python
