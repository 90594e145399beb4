// Tensors on the bytes of objects that have Python's buffer protocol.

#include <cstdint>
#include <string>
#include <string_view>

#include "gil.h"
#include "module.h"
#include "rushlight/binding.h"
#include "rushlight/creation.h"
#include "tensor_object.h"
#include "types.h"

namespace rushlight::python {
namespace {

using namespace nb::literals;

/// The number of elements to read, where a negative `count` asks for all.
std::int64_t count_elements(std::int64_t bytes, std::int64_t offset, std::int64_t count,
                            ScalarType dtype) {
  const std::string buffer = "frombuffer: the buffer has " + std::to_string(bytes) + " bytes";
  if (offset < 0 || offset >= bytes) {
    throw ValueError(buffer + "; expected one at the offset " + std::to_string(offset));
  }
  if (count == 0) throw ValueError("frombuffer: count is 0; expected a positive one, or -1");
  const std::int64_t room = (bytes - offset) / element_size(dtype);
  if (count < 0 ? room * element_size(dtype) != bytes - offset : count > room) {
    throw ValueError(
        buffer + "; expected " + (count < 0 ? "a whole number of" : std::to_string(count)) + " " +
        std::string(to_string(dtype)) + " elements from the offset " + std::to_string(offset));
  }
  return count < 0 ? room : count;
}

/// Whether a buffer's format has the code 'O'. The names of a record's fields stand between colons.
bool holds_objects(std::string_view format) {
  bool is_in_name = false;
  for (const char letter : format) {
    if (letter == ':') is_in_name = !is_in_name;
    if (letter == 'O' && !is_in_name) return true;
  }
  return false;
}

Tensor from_buffer(nb::handle buffer, nb::handle element_type, std::int64_t count,
                   std::int64_t offset, bool requires_grad) {
  const detail::ErrorContext context("frombuffer");
  const ScalarType dtype = require_dtype(element_type);
  if (PyObject_CheckBuffer(buffer.ptr()) == 0) {
    throw ValueError("frombuffer: expected an object with a buffer; got " + name_of_type(buffer));
  }
  // While the view lives, the object refuses to move or free its memory.
  nb::object view = checked(PyMemoryView_FromObject(buffer.ptr()));
  const Py_buffer& memory = *PyMemoryView_GET_BUFFER(view.ptr());
  if (PyBuffer_IsContiguous(&memory, 'C') == 0) {
    throw ValueError("frombuffer: the buffer has gaps or another order; expected a contiguous one");
  }
  // A write would make the interpreter follow wild pointers.
  if (holds_objects(memory.format)) {
    throw ValueError("frombuffer: the buffer holds Python objects; expected numbers or bytes");
  }
  const std::int64_t length = count_elements(memory.len, offset, count, dtype);
  Tensor tensor = from_blob(
      static_cast<std::byte*>(memory.buf) + offset, {length},
      [owner = view.ptr()](void*) { release_object(owner); },
      TensorOptions(dtype).device(kCPU).requires_grad(requires_grad));
  view.release();
  if (memory.readonly != 0) detail::mark_read_only(tensor);
  return tensor;
}

}  // namespace

void bind_buffer(nb::module_& module) {
  module.def("frombuffer", from_buffer, "buffer"_a.none(), nb::kw_only(), "dtype"_a, "count"_a = -1,
             "offset"_a = 0, "requires_grad"_a = false,
             "A 1-d CPU tensor that shares `count` elements of a buffer, from byte `offset` on.");
}

}  // namespace rushlight::python
