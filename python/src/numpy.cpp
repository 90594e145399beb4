#include "numpy.h"

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "claims.h"
#include "module.h"
#include "rushlight/autograd.h"
#include "rushlight/binding.h"
#include "rushlight/creation.h"
#include "rushlight/dlpack.h"
#include "size.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

/// Whether the object is of the NumPy type with this name. `type` caches it once NumPy is loaded.
bool is_instance(nb::handle object, const char* name, PyObject*& type) {
  if (type == nullptr) {
    PyObject* numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
    if (numpy == nullptr) return false;
    nb::object found = nb::getattr(numpy, name, nb::none());
    if (!found.is_type()) return false;
    type = found.release().ptr();
  }
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type));
}

/// NumPy's letter for the kind of a dtype.
char kind_letter(ScalarType dtype) {
  if (kind_of(dtype) == NumberKind::Integer) return is_signed(dtype) ? 'i' : 'u';
  return dtype == kBool ? 'b' : is_complex(dtype) ? 'c' : 'f';
}

char kind_letter(nb::handle numpy_type) { return nb::str(numpy_type.attr("kind")).c_str()[0]; }

nb::handle numpy_module() {
  static nb::handle module;
  if (!module) module = nb::module_::import_("numpy").release();
  return module;
}

PyObject* array_type = nullptr;

/// A subclass may give any answer about its dtype or its buffer.
nb::object plain_array(nb::handle array) {
  return array.type().is(nb::handle(array_type)) ? nb::borrow(array)
                                                 : numpy_module().attr("asarray")(array);
}

/// The memory of an array, as the buffer protocol describes it.
class ArrayMemory {
 public:
  explicit ArrayMemory(nb::handle array) : array_(plain_array(array)), dtype_(numpy_dtype(array_)) {
    if (PyObject_GetBuffer(array_.ptr(), &buffer_, PyBUF_STRIDES) != 0) throw nb::python_error();
  }
  ArrayMemory(const ArrayMemory&) = delete;
  ArrayMemory& operator=(const ArrayMemory&) = delete;
  ~ArrayMemory() { PyBuffer_Release(&buffer_); }

  /// Why a tensor cannot describe this memory, or null if it can.
  const char* obstacle() const {
    if (!array_.attr("dtype").attr("isnative").is(nb::handle(Py_True))) {
      return "its byte order is not this machine's";
    }
    if (buffer_.len == 0) return nullptr;
    if (reinterpret_cast<std::uintptr_t>(buffer_.buf) % element_size(to_real(dtype_)) != 0) {
      return "its elements are not aligned";
    }
    for (int dim = 0; dim < buffer_.ndim; ++dim) {
      if (buffer_.shape[dim] > 1 && !is_valid(buffer_.strides[dim])) {
        return "a stride is negative or not a whole number of elements";
      }
    }
    return nullptr;
  }

  /// The tensor keeps the array alive.
  Tensor share() const {
    const std::vector<std::int64_t> sizes(buffer_.shape, buffer_.shape + buffer_.ndim);
    std::vector<std::int64_t> strides(buffer_.strides, buffer_.strides + buffer_.ndim);
    // Any invalid stride that is left belongs to a dimension that is never stepped along.
    for (std::int64_t& stride : strides) stride = is_valid(stride) ? stride / buffer_.itemsize : 1;

    PyObject* owner = array_.ptr();
    Tensor tensor = from_blob(
        buffer_.buf, sizes, strides, [owner](void*) { release_object(owner); },
        TensorOptions(dtype_).device(kCPU));
    Py_INCREF(owner);
    if (buffer_.readonly != 0) detail::mark_read_only(tensor);
    return tensor;
  }

 private:
  bool is_valid(std::int64_t stride) const { return stride >= 0 && stride % buffer_.itemsize == 0; }

  nb::object array_;
  ScalarType dtype_;
  Py_buffer buffer_{};
};

Tensor from_numpy(nb::handle array) {
  if (!is_numpy_array(array)) {
    throw TypeError("from_numpy: expected a NumPy array; got " + name_of_type(array));
  }
  const ArrayMemory memory(array);
  if (const char* obstacle = memory.obstacle()) {
    throw ValueError(std::string("from_numpy: cannot share the array's memory, because ") +
                     obstacle + "; tensor(array) makes a copy");
  }
  return memory.share();
}

void check_shareable(const Tensor& tensor) {
  if (tensor.layout() != kStrided) {
    throw TypeError("numpy: the tensor has layout " + std::string(to_string(tensor.layout())) +
                    "; call to_dense() first");
  }
  if (!tensor.is_cpu()) {
    throw TypeError("numpy: the tensor is on " + tensor.device().str() +
                    "; copy it with cpu() first, or pass force=True");
  }
  if (tensor.dtype() == kBFloat16) {
    throw TypeError("numpy: NumPy has no bfloat16; convert with float() first");
  }
  if (tensor.is_conj() || tensor.is_neg()) {
    throw Error(std::string("numpy: the tensor is a lazy view; call ") +
                (tensor.is_conj() ? "resolve_conj()" : "resolve_neg()") +
                " first, or pass force=True");
  }
}

/// Describes the tensor by version 3 of NumPy's array interface.
nb::dict array_interface(const Tensor& tensor) {
  static_assert(std::endian::native == std::endian::little);
  std::vector<std::int64_t> strides = tensor.strides().vec();
  for (std::int64_t& stride : strides) {
    // Only the stride of a dimension that is never stepped along can be this large.
    if (__builtin_mul_overflow(stride, tensor.element_size(), &stride)) stride = 0;
  }
  const std::string type = std::string(tensor.element_size() == 1 ? "|" : "<") +
                           kind_letter(tensor.dtype()) + std::to_string(tensor.element_size());
  nb::dict interface;
  interface["version"] = 3;
  interface["typestr"] = type.c_str();
  interface["shape"] = tuple_of(tensor.sizes());
  interface["strides"] = tuple_of(strides);
  interface["data"] = nb::make_tuple(reinterpret_cast<std::uintptr_t>(tensor.data_ptr()),
                                     detail::is_read_only(tensor));
  return interface;
}

/// The same description for CuPy and Numba, which wait for the stream that it names.
nb::dict cuda_array_interface(const Tensor& self) {
  if (!self.is_cuda()) {
    // Consumers probe with `hasattr`.
    raise(PyExc_AttributeError,
          "a tensor on " + self.device().str() + " has no __cuda_array_interface__");
  }
  if (self.requires_grad() || self.is_conj() || self.is_neg() || self.dtype() == kBFloat16) {
    throw Error(
        "__cuda_array_interface__: the tensor requires grad, is a lazy view or is bfloat16; call "
        "detach(), resolve_conj(), resolve_neg() or float() first");
  }
  detail::pin_address(self);
  without_gil({reads(self)}, [&] { share_with_stream(self, kLegacyDefaultStream); });
  nb::dict interface = array_interface(self);
  interface["stream"] = kLegacyDefaultStream;
  return interface;
}

/// The `base` of an array that shares a tensor's memory.
struct ArrayOwner {
  Tensor tensor;
};

nb::object to_numpy(const Tensor& self, bool force) {
  if (!force && self.requires_grad() && GradMode::is_enabled()) {
    throw Error("numpy: the tensor requires grad; call detach() first, or pass force=True");
  }
  // A tensor of its own, which stays as it is whatever happens to the caller's.
  ArrayOwner owner{
      force ? without_gil({reads(self)},
                          [&] { return self.cpu().resolve_conj().resolve_neg().detach(); })
            : self.detach()};
  check_shareable(owner.tensor);
  detail::pin_address(owner.tensor);
  return numpy_module().attr("asarray")(std::move(owner));
}

nb::object to_array(const Tensor& self, nb::handle dtype, nb::handle copy) {
  const nb::object array = to_numpy(self, /*force=*/false);
  const nb::handle numpy = numpy_module();
  // NumPy 1 knows no `copy=None`.
  if (copy.is_none()) return numpy.attr("asarray")(array, dtype);
  return numpy.attr("array")(array, dtype, "copy"_a = copy);
}

}  // namespace

bool is_numpy_array(nb::handle object) { return is_instance(object, "ndarray", array_type); }

bool is_numpy_scalar(nb::handle object) {
  static PyObject* type = nullptr;
  return is_instance(object, "generic", type);
}

int numpy_rank(nb::handle array) { return nb::cast<int>(array.attr("ndim")); }

std::optional<NumberKind> numpy_number_kind(nb::handle object) {
  const bool is_0d = is_numpy_scalar(object) || (is_numpy_array(object) && numpy_rank(object) == 0);
  if (!is_0d) return std::nullopt;
  switch (kind_letter(object.attr("dtype"))) {
    case 'b': return NumberKind::Bool;
    case 'i':
    case 'u': return NumberKind::Integer;
    case 'f': return NumberKind::Floating;
    case 'c': return NumberKind::Complex;
    default: return std::nullopt;
  }
}

ScalarType numpy_dtype(nb::handle object) {
  const nb::object numpy_type = object.attr("dtype");
  const char letter = kind_letter(numpy_type);
  const auto size = nb::cast<std::int64_t>(numpy_type.attr("itemsize"));
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<ScalarType>(index);
    if (dtype != kBFloat16 && kind_letter(dtype) == letter && element_size(dtype) == size) {
      return dtype;
    }
  }
  throw TypeError(std::string("tensors cannot hold NumPy's dtype ") + nb::str(numpy_type).c_str() +
                  "; expected bool, or integer, floating or complex numbers of up to 64-bit parts");
}

Tensor borrow_or_copy_array(nb::handle array) {
  if (const ArrayMemory memory(array); memory.obstacle() == nullptr) return memory.share();
  return from_numpy(array.attr("astype")(array.attr("dtype").attr("newbyteorder")("="), "C"));
}

void bind_numpy(nb::module_& module) {
  nb::class_<ArrayOwner>(module, "_ArrayOwner")
      .def_prop_ro("__array_interface__",
                   [](const ArrayOwner& self) { return array_interface(self.tensor); });

  module.def("from_numpy", from_numpy, "ndarray"_a.none(),
             "A CPU tensor that shares the array's memory, and is read-only if the array is.");
  def_method("numpy", to_numpy, nb::kw_only(), "force"_a = false,
             "A NumPy array that shares the tensor's memory. `force` allows a copy where need be.");
  def_method("__array__", to_array, "dtype"_a = nb::none(), "copy"_a = nb::none());
  def_property("__cuda_array_interface__", cuda_array_interface,
               "A CUDA tensor's memory, by version 3 of the CUDA array interface.");

  // These make NumPy leave `scalar * tensor` to us, and return a tensor from `numpy.sin(tensor)`.
  nb::setattr(tensor_type, "__array_priority__", nb::int_(1000));
  def_method("__array_wrap__", [](const Tensor& /*self*/, nb::handle array, const nb::args&) {
    return borrow_or_copy_array(array);
  });
}

}  // namespace rushlight::python
