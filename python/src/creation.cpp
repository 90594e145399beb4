// Tensors from Python's data: numbers, nested sequences, NumPy arrays and other tensors.

#include "rushlight/creation.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "claims.h"
#include "creation.h"
#include "module.h"
#include "numbers.h"
#include "numpy.h"
#include "rushlight/autograd.h"
#include "rushlight/binding.h"
#include "rushlight/generated/functions.h"
#include "rushlight/tracing.h"
#include "size.h"
#include "slots.h"
#include "streams.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

bool is_sequence(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyList_Check(raw) || PyTuple_Check(raw)) return true;
  if (PyUnicode_Check(raw) || PyBytes_Check(raw)) {
    throw TypeError("tensor: expected numbers; got " + name_of_type(object));
  }
  if (is_numpy_array(object)) return numpy_rank(object) > 0;
  return !is_tensor(object) && !is_numpy_scalar(object) && PySequence_Check(raw) != 0;
}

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
    const nb::object row = items_of(item, dim);
    // Reading an element may run Python code that changes the list, so its length is never assumed.
    for (std::int64_t i = 0;; ++i) {
      check_length(dim, PySequence_Fast_GET_SIZE(row.ptr()));
      if (i == sizes_[dim]) break;
      read(nb::borrow(PySequence_Fast_GET_ITEM(row.ptr(), i)), dim + 1);
    }
  }

  /// A list or a tuple. Iterating over another sequence need not stop at its length, or at all.
  nb::object items_of(nb::handle sequence, std::size_t dim) const {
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

Tensor convert(const Tensor& source, std::optional<ScalarType> dtype, Device device, bool copy) {
  return without_gil({reads(source)}, [&] {
    const detail::ErrorContext context(copy ? "tensor" : "as_tensor");
    return source.to(device, dtype, /*non_blocking=*/false, copy);
  });
}

TensorOptions options_of(const char* caller, nb::handle dtype, nb::handle device) {
  const detail::ErrorContext context(caller);
  TensorOptions options;
  if (!dtype.is_none()) options = options.dtype(require_dtype(dtype));
  if (!device.is_none()) options = options.device(require_device(device));
  return options;
}

Tensor make_tensor(nb::handle data, nb::handle dtype, nb::handle device, bool requires_grad,
                   bool pin_memory) {
  const NoGradGuard unrecorded;
  const Tensor made = from_data(data, options_of("tensor", dtype, device), /*copy=*/true);
  return (pin_memory ? pin_new_tensor("tensor", made) : made).requires_grad_(requires_grad);
}

Tensor as_tensor(nb::handle data, nb::handle dtype, nb::handle device) {
  return from_data(data, options_of("as_tensor", dtype, device), /*copy=*/false);
}

/// A new tensor on the same elements, through which gradients flow.
Tensor whole_view(const Tensor& tensor) {
  return tensor.layout() == kStrided ? tensor.expand(tensor.sizes()) : tensor.transpose(0, 0);
}

/// PyTorch's oldest constructor: `Tensor(other)` is an alias, `Tensor(2, 3)` is uninitialised, and
/// `Tensor([2, 3])` holds that data.
Tensor construct(const nb::tuple& arguments, const TensorOptions& options) {
  if (arguments.empty()) return empty({0}, options);
  nb::object sizes = arguments;
  if (arguments.size() == 1) {
    const nb::object only = arguments[0];
    if (is_tensor(only)) return whole_view(unwrap(only));
    if (is_size(only)) {
      sizes = only;
    } else if (nb::hasattr(only, "_storage_as")) {
      return nb::cast<Tensor>(only.attr("_storage_as")(dtype_object(options.dtype())));
    } else if (is_sequence(only) || is_numpy_array(only)) {
      return from_data(only, options, /*copy=*/false);
    }
  }
  std::vector<std::int64_t> values;
  for (const nb::handle size : sizes) {
    const std::optional<std::int64_t> value = as_integer(size);
    if (!value)
      throw TypeError("Tensor() takes a tensor, a sequence or sizes; got " + name_of_type(size));
    values.push_back(*value);
  }
  return rushlight::empty(values, options);
}

PyTypeObject* require_subclass(const char* caller, const nb::type_object& cls) {
  auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  if (PyType_IsSubtype(type, tensor_type) != 0) return type;
  throw TypeError(std::string(caller) + ": " + type->tp_name + " is not a subclass of Tensor");
}

nb::object as_subclass(const Tensor& self, const nb::type_object& cls) {
  return wrap(whole_view(self), require_subclass("as_subclass", cls));
}

nb::object make_subclass(const nb::type_object& cls, const Tensor& data, bool require_grad) {
  return wrap(data.detach().requires_grad_(require_grad), require_subclass("_make_subclass", cls));
}

/// A trace keeps what the host writes into a new tensor, but no operator may read an array.
Tensor copied_by_host(nb::handle array) {
  const Tensor dense = borrow_or_copy_array(array.attr("copy")("K"));
  Tensor copy = empty_strided(dense.sizes(), dense.strides(), dense.options());
  if (copy.numel() != 0) std::memcpy(copy.data_ptr(), dense.data_ptr(), copy.nbytes());
  return copy;
}

}  // namespace

Tensor from_data(nb::handle data, const TensorOptions& options, bool copy) {
  const std::optional<ScalarType> dtype = options.dtype_opt();
  if (is_tensor(data)) {
    const Tensor source = unwrap(data);
    return convert(source, dtype, options.device_opt().value_or(source.device()), copy);
  }
  if (is_numpy_array(data)) {
    const bool is_constant = copy && detail::is_tracing();
    const Tensor source = is_constant ? copied_by_host(data) : borrow_or_copy_array(data);
    return convert(source, dtype, options.device(), copy);
  }
  return SequenceReader(data, dtype).to_tensor(options.device_opt());
}

PyObject* construct_tensor(PyTypeObject* type, PyObject* arguments, PyObject* keywords) noexcept {
  return guarded([&] {
    nb::handle device = Py_None;
    if (keywords != nullptr && PyDict_Size(keywords) != 0) {
      device = PyDict_GetItemString(keywords, "device");
      if (!device || PyDict_Size(keywords) > 1) {
        throw TypeError("Tensor() takes no keyword but device; tensor() takes more");
      }
    }
    const TensorOptions options = options_of("Tensor", dtype_object(get_default_dtype()), device);
    return wrap(construct(nb::borrow<nb::tuple>(arguments), options), type);
  });
}

void bind_creation(nb::module_& module) {
  module.def("tensor", make_tensor, "data"_a.none(), nb::kw_only(), "dtype"_a = nb::none(),
             "device"_a = nb::none(), "requires_grad"_a = false, "pin_memory"_a = false,
             "A copy of a number, a nested sequence, a NumPy array or a tensor.");
  module.def("as_tensor", as_tensor, "data"_a.none(), "dtype"_a = nb::none(),
             "device"_a = nb::none(),
             "Like `tensor`, but it shares the memory of an array or a tensor where it can.");
  module.def("_construct", [](const nb::tuple& arguments, nb::handle dtype, nb::handle device) {
    return construct(arguments, options_of("Tensor", dtype, device));
  });
  def_method("as_subclass", as_subclass, "cls"_a,
             "An instance of `cls` on the same memory, through which gradients flow.");
  nb::cpp_function_def(make_subclass, nb::scope(nb::handle(tensor_type)),
                       nb::name("_make_subclass"), "cls"_a, "data"_a, "require_grad"_a = false,
                       "A leaf of the class `cls` on the memory of `data`.");
}

}  // namespace rushlight::python
