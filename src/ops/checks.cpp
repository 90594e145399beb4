#include "ops/checks.h"

#include "core/fail.h"
#include "core/shapes.h"

namespace rushlight::ops {

void check_dtype(const char* name, ScalarType dtype, DTypeSet accepted) {
  if (!accepted.contains(dtype)) {
    fail<NotImplementedError>("{} has dtype {}; expected {}", name, dtype, to_string(accepted));
  }
}

void check_rank(Named argument, std::int64_t rank) {
  if (argument.tensor.dim() != rank) {
    fail<ShapeError>("{} has shape {}; expected {} dimensions", argument.name,
                     argument.tensor.sizes(), rank);
  }
}

void check_min_rank(Named argument, std::int64_t rank) {
  if (argument.tensor.dim() < rank) {
    fail<ShapeError>("{} has shape {}; expected at least {} dimension{}", argument.name,
                     argument.tensor.sizes(), rank, rank == 1 ? "" : "s");
  }
}

void check_broadcasts_to(Named argument, IntArrayRef shape) {
  if (!broadcasts_to(argument.tensor.sizes(), shape)) {
    fail<ShapeError>("{} has shape {}; expected one that broadcasts to {}", argument.name,
                     argument.tensor.sizes(), shape);
  }
}

void check_same_device(Named argument, Named reference) {
  if (argument.tensor.device() != reference.tensor.device()) {
    fail<DeviceError>("{} is on {}; expected the same device as {}, {}", argument.name,
                      argument.tensor.device(), reference.name, reference.tensor.device());
  }
}

void check_same_dtype_and_device(Named argument, Named reference) {
  check_same_device(argument, reference);
  if (argument.tensor.dtype() != reference.tensor.dtype()) {
    fail<DTypeError>("{} has dtype {}; expected the same dtype as {}, {}", argument.name,
                     argument.tensor.dtype(), reference.name, reference.tensor.dtype());
  }
}

void check_fill_value(const Scalar& value, ScalarType dtype) {
  // As in PyTorch, -1 is a way to write an unsigned type's largest value.
  const bool wraps = !is_signed(dtype) && value.type() == kLong && value.toLong() < 0 &&
                     Scalar(0 - static_cast<std::uint64_t>(value.toLong())).fits(dtype);
  if (!wraps) value.check_fits(dtype);
}

void check_has_data(Named argument) {
  if (argument.tensor.is_meta()) {
    fail<NotImplementedError>("{} is on meta, which holds no data; expected a real device",
                              argument.name);
  }
}

}  // namespace rushlight::ops
