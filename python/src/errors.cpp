#include "errors.h"

#include <cstring>
#include <new>
#include <stdexcept>

#include "gil.h"
#include "module.h"
#include "rushlight/error.h"

namespace rushlight::python {
namespace {

PyObject* linalg_error = nullptr;
PyObject* out_of_memory_error = nullptr;

/// A message may quote a path or a damaged file, so it need not be valid UTF-8.
nb::object message_of(const std::exception& error) {
  const char* text = error.what();
  return nb::steal(PyUnicode_DecodeUTF8(text, std::strlen(text), "backslashreplace"));
}

void set_error(PyObject* type, const std::exception& error) {
  if (const nb::object message = message_of(error)) PyErr_SetObject(type, message.ptr());
}

/// OSError's constructor chooses the subclass that belongs to the error number.
void set_os_error(const FileError& error) {
  const nb::object arguments =
      nb::steal(Py_BuildValue("(iO)", error.error_number(), message_of(error).ptr()));
  if (arguments) PyErr_SetObject(PyExc_OSError, arguments.ptr());
}

template <class Exception>
bool is(const Error& error) {
  return dynamic_cast<const Exception*>(&error) != nullptr;
}

PyObject* python_type_of(const Error& error) {
  if (is<IndexError>(error)) return PyExc_IndexError;
  if (is<ValueError>(error)) return PyExc_ValueError;
  if (is<TypeError>(error)) return PyExc_TypeError;
  if (is<NotImplementedError>(error)) return PyExc_NotImplementedError;
  if (is<BufferError>(error)) return PyExc_BufferError;
  if (is<OutOfMemoryError>(error)) return out_of_memory_error;
  if (is<linalg::LinAlgError>(error)) return linalg_error;
  return PyExc_RuntimeError;
}

/// Exceptions that are not the library's pass through.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  // What is no C++ exception is the end of the thread.
  if (exception == nullptr) park_thread();
  try {
    std::rethrow_exception(exception);
  } catch (const FileError& error) {
    set_os_error(error);
  } catch (const Error& error) {
    set_error(python_type_of(error), error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::length_error&) {
    PyErr_NoMemory();
  }
}

PyObject* add_exception(nb::module_& module, const char* path, const char* doc) {
  nb::object type = checked(PyErr_NewExceptionWithDoc(path, doc, PyExc_RuntimeError, nullptr));
  module.attr(type.attr("__name__")) = type;
  return type.release().ptr();
}

}  // namespace

void set_python_error() noexcept {
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error);
  }
}

void raise(PyObject* type, const std::string& message) {
  PyErr_SetString(type, message.c_str());
  throw nb::python_error();
}

std::string name_of_type(nb::handle object) {
  if (object.is_none()) return "None";
  const std::string name = Py_TYPE(object.ptr())->tp_name;
  return name.starts_with("rushlight.") ? name.substr(name.rfind('.') + 1) : name;
}

void bind_errors(nb::module_& module) {
  linalg_error = add_exception(module, "rushlight.linalg.LinAlgError",
                               "A matrix lacks the property that a factorisation needs.");
  out_of_memory_error = add_exception(module, "rushlight.OutOfMemoryError",
                                      "A device has too little memory for a tensor.");
  nb::register_exception_translator(translate);
}

}  // namespace rushlight::python
