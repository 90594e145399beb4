#pragma once

// Checks that many operators share. Each takes the names that its message should use.

#include <cstdint>

#include "core/dtypes.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// An argument, and its name.
struct Named {
  const char* name;
  const Tensor& tensor;
};

void check_dtype(const char* name, ScalarType dtype, DTypeSet accepted);
void check_rank(Named argument, std::int64_t rank);
void check_min_rank(Named argument, std::int64_t rank);
void check_broadcasts_to(Named argument, IntArrayRef shape);
void check_same_device(Named argument, Named reference);
void check_same_dtype_and_device(Named argument, Named reference);

/// Throws unless the elements of a tensor of `dtype` may be set to `value`.
void check_fill_value(const Scalar& value, ScalarType dtype);

/// Throws for a `meta` tensor.
void check_has_data(Named argument);

}  // namespace rushlight::ops
