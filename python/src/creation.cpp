// The constructors, which take numbers, nested sequences, NumPy arrays and other tensors.

#include "rushlight/creation.h"

#include <cstring>
#include <string>
#include <vector>

#include "claims.h"
#include "creation.h"
#include "module.h"
#include "nested_sequences.h"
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
  if (copy.numel() == 0) return copy;
  // Not `nbytes`, since the `copy` of a subclass may give a broadcast array.
  std::int64_t span = 1;
  for (std::int64_t dim = 0; dim < copy.dim(); ++dim)
    span += (copy.size(dim) - 1) * copy.stride(dim);
  std::memcpy(copy.data_ptr(), dense.data_ptr(), span * copy.element_size());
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
  return from_sequence(data, dtype, options.device_opt());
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
