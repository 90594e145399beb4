#include "numbers.h"

#include <complex>

#include "claims.h"
#include "numpy.h"
#include "rushlight/autograd.h"
#include "rushlight/binding.h"

namespace rushlight::python {
namespace {

Scalar integer_value(nb::handle integer) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow == 0) return value;
  const unsigned long long large = PyLong_AsUnsignedLongLong(integer.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  raise(PyExc_OverflowError,
        detail::ErrorContext::label("an integer does not fit in 64 bits; use a float instead"));
}

Scalar complex_value(nb::handle number) {
  const Py_complex value = PyComplex_AsCComplex(number.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::complex<double>(value.real, value.imag);
}

/// The result of `__index__`, or null if the object has none or says that it is no integer.
nb::object index_of(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0) return {};
  nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  if (!index) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  return index;
}

Scalar numpy_value(nb::handle number, NumberKind kind) {
  switch (kind) {
    case NumberKind::Bool: return static_cast<bool>(nb::bool_(number));
    case NumberKind::Integer: return integer_value(nb::int_(number));
    case NumberKind::Floating: return static_cast<double>(nb::float_(number));
    default: return complex_value(number);
  }
}

}  // namespace

std::optional<std::int64_t> as_integer(nb::handle object) {
  nb::object index;
  if (!PyLong_CheckExact(object.ptr())) {
    if (PyBool_Check(object.ptr())) return std::nullopt;
    if (is_tensor(object) && unwrap(object).dtype() == kBool) return std::nullopt;
    index = index_of(object);
    if (!index) return std::nullopt;
    object = index;
  }
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow != 0)
    throw ValueError(detail::ErrorContext::label("a size, index or count does not fit in int64"));
  return value;
}

std::optional<Scalar> as_number(nb::handle object) {
  PyObject* raw = object.ptr();
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return integer_value(object);
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyComplex_Check(raw)) return complex_value(object);
  if (is_tensor(object)) return std::nullopt;
  if (const std::optional<NumberKind> kind = numpy_number_kind(object)) {
    return numpy_value(object, *kind);
  }
  if (const nb::object index = index_of(object)) return integer_value(index);
  return std::nullopt;
}

std::optional<Scalar> as_scalar(nb::handle object) {
  if (!is_tensor(object)) return as_number(object);
  const Tensor& tensor = unwrap(object);
  // A number has no gradient, so the tensor's would be lost.
  if (tensor.dim() > 0 || (tensor.requires_grad() && GradMode::is_enabled())) return std::nullopt;
  return read_item(tensor);
}

Scalar read_item(const Tensor& tensor) {
  return work_on({reads(tensor)}, tensor.is_cpu(), [&] { return tensor.item(); });
}

nb::object to_python(const Scalar& value) {
  switch (value.type()) {
    case kBool: return nb::bool_(value.toBool());
    case kLong: return checked(PyLong_FromLongLong(value.toLong()));
    case kUInt64: return checked(PyLong_FromUnsignedLongLong(value.to<std::uint64_t>()));
    case kDouble: return checked(PyFloat_FromDouble(value.toDouble()));
    default: {
      const std::complex<double> number = value.toComplexDouble();
      return checked(PyComplex_FromDoubles(number.real(), number.imag()));
    }
  }
}

}  // namespace rushlight::python
