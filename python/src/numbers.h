#pragma once

// Python's numbers as C++ values, and back. An `as_` function gives nothing for an object of the
// wrong type, so that the caller can try something else, and throws for a value out of range.

#include <cstdint>
#include <optional>

#include "rushlight/scalar.h"
#include "tensor_object.h"

namespace rushlight::python {

/// Anything with `__index__` that is not a boolean.
std::optional<std::int64_t> as_integer(nb::handle object);

/// A Python or NumPy number, or anything but a tensor that has `__index__`.
std::optional<Scalar> as_number(nb::handle object);

/// A number, or the value of a 0-d tensor.
std::optional<Scalar> as_scalar(nb::handle object);

/// The result borrows the object's tensor.
inline std::optional<Operand> as_operand(nb::handle object) {
  if (is_tensor(object)) return Operand(unwrap(object));
  if (const std::optional<Scalar> number = as_number(object)) return Operand(*number);
  return std::nullopt;
}

/// `Tensor::item`, during which other threads run if it has to wait for a device.
Scalar read_item(const Tensor& tensor);

nb::object to_python(const Scalar& value);

}  // namespace rushlight::python
