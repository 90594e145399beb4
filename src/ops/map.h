#pragma once

// The meta function and the call to the kernel that all element-wise operators share.

#include <cstdint>

#include "core/call.h"
#include "core/dtypes.h"
#include "core/plans/map.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// The result's dtype, given that of the promoted inputs.
enum class MapResult : std::uint8_t { Same, Real, Complex, Bool };

/// An operator's entry in the schema.
struct MapOperator {
  /// A `mapped` operator chooses its own.
  MapFunction function = kCopyFunction;
  /// What the promoted inputs may be.
  DTypeSet dtypes;
  bool int_to_float;
  MapResult result;
  /// Whether a new result is row-major, whatever the inputs' order in memory.
  bool row_major = false;
};

/// Marks an input, such as `alpha` or a mask, that takes no part in promotion.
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
  MapInput(const char* label, const Tensor& value, ParameterTag /*tag*/)
      : name(label), tensor(&value), is_parameter(true) {}

  const char* name;
  /// Null for a number.
  const Tensor* tensor = nullptr;
  const Scalar* number = nullptr;
  bool is_parameter = false;
};

/// The dtype to which the inputs promote, before any rule of an operator.
ScalarType promoted_dtype(ArrayRef<MapInput> inputs);

Tensor map(const MapOperator& op, ArrayRef<MapInput> inputs);
void map_into(const Tensor& out, CallForm form, const MapOperator& op, ArrayRef<MapInput> inputs);

/// A call of a `mapped` operator, in any form. Its hand-written part returns what one of these
/// members gives: the result, or nothing if that has been written to `out`.
struct MapRequest {
  /// Applies any map's function, under this operator's rules for dtypes.
  Tensor run(MapFunction function, ArrayRef<MapInput> inputs) const;
  /// For a result that was found in another way. It may be an input.
  Tensor deliver(Tensor result) const;

  MapOperator rules;
  CallForm form = CallForm::Functional;
  /// Null in the functional form.
  const Tensor* out = nullptr;
};

}  // namespace rushlight::ops
