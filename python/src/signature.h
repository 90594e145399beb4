#pragma once

// The tables that the generator writes for each operator, and that the parser reads. They are
// constants, and all that is compiled for a form is one small function, so that thousands of forms
// cost little to build and nothing to load.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "rushlight/tensor.h"

namespace rushlight::python {

inline constexpr std::size_t kMaxParameters = 24;
inline constexpr std::size_t kMaxResults = 4;

enum class ParameterType : std::uint8_t {
  // The schema's types. Each has the member of `Argument` with the same name.
  Tensor,
  Operand,
  Scalar,
  Bool,
  Int,
  OptionalInt,
  IntList,
  OptionalIntList,
  DType,
  OptionalDType,
  OptionalDevice,
  // The keywords that make up the schema's TensorOptions.
  OptionsDType,
  OptionsLayout,
  OptionsDevice,
  RequiresGrad,
  PinMemory,
  // A tensor, or a tuple of one for each result.
  Out,
};

/// One converted argument; its parameter's type says which member is alive.
union Argument {
  struct Unset {};

  // Leaves the memory alone: clearing a call's worth of arguments costs more than parsing them.
  Argument() {}  // NOLINT(modernize-use-equals-default)
  constexpr Argument(Unset value) : unset(value) {}
  constexpr Argument(const rushlight::Tensor* value) : Tensor(value) {}
  constexpr Argument(const rushlight::Operand& value) : Operand(value) {}
  constexpr Argument(const rushlight::Scalar& value) : Scalar(value) {}
  constexpr Argument(bool value) : Bool(value) {}
  constexpr Argument(std::int64_t value) : Int(value) {}
  constexpr Argument(std::optional<std::int64_t> value) : OptionalInt(value) {}
  constexpr Argument(IntArrayRef value) : IntList(value) {}
  constexpr Argument(OptionalIntArrayRef value) : OptionalIntList(value) {}
  constexpr Argument(ScalarType value) : DType(value) {}
  constexpr Argument(std::optional<ScalarType> value) : OptionalDType(value) {}
  constexpr Argument(std::optional<Device> value) : OptionalDevice(value) {}

  Unset unset;
  const rushlight::Tensor* Tensor;
  rushlight::Operand Operand;
  rushlight::Scalar Scalar;
  bool Bool;
  std::int64_t Int;
  std::optional<std::int64_t> OptionalInt;
  IntArrayRef IntList;
  OptionalIntArrayRef OptionalIntList;
  ScalarType DType;
  std::optional<ScalarType> OptionalDType;
  std::optional<Device> OptionalDevice;
};

/// One call on its way to the library. Tensors are borrowed from the caller's Python objects.
struct Call {
  /// In the order of the parameters.
  Argument arguments[kMaxParameters];
  TensorOptions options;
  /// The tensors given as `out`; null without it.
  const Tensor* outputs[kMaxResults] = {};
  /// Left undefined by the forms that write to an argument.
  Tensor results[kMaxResults];
};

struct Parameter {
  std::string_view name;
  ParameterType type;
  /// Its value if it is left out, for those that may be.
  Argument fallback = Argument::Unset();
};

/// One signature. A method's first parameter is `self`.
struct Overload {
  std::span<const Parameter> parameters;
  /// How many leading parameters may be given by position, and how many must be given.
  std::uint8_t positional;
  std::uint8_t required;
  /// Whether the last positional parameter is a list that may be spread, as in `zeros(2, 3)`.
  bool variadic;
  /// Whether it only describes memory anew, and so takes no time whatever the sizes.
  bool is_view;
  void (*run)(Call&);
  /// Null unless the last parameter is `out`.
  void (*run_out)(Call&);
  /// Null for a single tensor.
  struct ResultTuple* result_tuple;
};

/// The named tuple that an operator with several results returns.
struct ResultTuple {
  const char* name;
  std::span<const char* const> fields;
  /// The `PyTypeObject`, once the module is set up.
  void* type = nullptr;
};

enum class Access : std::uint8_t { Function, Method, InPlaceMethod, Property };

/// What Python knows by one name in one namespace.
struct Callable {
  /// Such as "sinh" or "linalg.solve".
  const char* name;
  Access access;
  std::span<const Overload> overloads;
  /// The signatures, one on each line, then an empty line and the description.
  const char* doc;
};

}  // namespace rushlight::python
