#pragma once

// The meta function and the call to the kernel that all element-wise operators share.

#include <cstdint>

#include "core/call.h"
#include "core/dtypes.h"
#include "core/plans/map.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// The result's dtype, given that of the promoted inputs.
enum class MapResult : std::uint8_t { Same, Real, Bool };

/// An operator's entry in the schema.
struct MapOperator {
  MapFunction function;
  /// What the promoted inputs may be.
  DTypeSet dtypes;
  bool int_to_float;
  MapResult result;
};

/// Marks a number, such as `alpha`, that takes no part in promotion.
inline constexpr struct ParameterTag {
} kParameter;

/// A borrowed argument: a tensor or a number.
struct MapInput {
  MapInput(const char* label, const Tensor& value) : name(label), tensor(&value) {}
  MapInput(const char* label, const Operand& value)
      : name(label),
        tensor(value.is_tensor() ? &value.tensor() : nullptr),
        number(&value.scalar()) {}
  MapInput(const char* label, const Scalar& value, ParameterTag /*tag*/)
      : name(label), number(&value), is_parameter(true) {}

  const char* name;
  /// Null for a number.
  const Tensor* tensor = nullptr;
  const Scalar* number = nullptr;
  bool is_parameter = false;
};

Tensor map(const MapOperator& op, ArrayRef<MapInput> inputs);
void map_into(const Tensor& out, CallForm form, const MapOperator& op, ArrayRef<MapInput> inputs);

}  // namespace rushlight::ops
