#pragma once

// What the operators of the reduce family share.

#include <cstdint>

#include "core/plans/reduce.h"
#include "ops/spec.h"

namespace rushlight::ops {

inline bool is_integral(ScalarType dtype) { return kind_of(dtype) < NumberKind::Floating; }

/// The default dtype in place of an integral one.
inline ScalarType inexact_dtype(ScalarType dtype) {
  return is_integral(dtype) ? get_default_dtype() : dtype;
}

void check_inexact(const char* name, ScalarType dtype);

/// Sets every part of every element to NaN: the mean of no terms.
void fill_undefined(const Tensor& out);

/// One dimension, or all.
DimSet reduced_dim(std::optional<std::int64_t> dim, std::int64_t rank);

TensorSpec reduced_spec(const Tensor& self, DimSet dims, bool keepdim, ScalarType dtype);

/// The compute dtype for a reduction that counts terms or gives their positions, in lanes as wide
/// as that dtype.
ScalarType counting_dtype(ScalarType dtype, std::int64_t terms);

/// Runs `plan_reduction`'s plan on the input's device.
void reduce(Reduction reduction, ArrayRef<const Tensor*> outputs, const Tensor& input, DimSet dims,
            ScalarType compute, double parameter = 0);

}  // namespace rushlight::ops
