#pragma once

// The tables that the generator writes for each operator, and that the parser reads. They are
// constants, and all that is compiled for a form is one small function, so that thousands of forms
// cost little to build and nothing to load.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "parameter_type.h"
#include "rushlight/tensor.h"

namespace rushlight::python {

inline constexpr std::size_t kMaxParameters = 24;
inline constexpr std::size_t kMaxResults = 4;

/// One converted argument; the member that is named like its parameter's type is alive.
union Argument {
  struct Unset {};

  // Leaves the memory alone: clearing a call's worth of arguments costs more than parsing them.
  Argument() {}  // NOLINT(modernize-use-equals-default)
  constexpr Argument(Unset value) : unset(value) {}
  constexpr Argument(const rushlight::Tensor* value) : Tensor(value) {}
  constexpr Argument(OptionalRef<rushlight::Tensor> value) : OptionalTensor(value) {}
  constexpr Argument(TensorList value) : Tensors(value) {}
  constexpr Argument(rushlight::Operand value) : Operand(value) {}
  constexpr Argument(std::optional<rushlight::Operand> value) : OptionalOperand(value) {}
  constexpr Argument(rushlight::Scalar value) : Scalar(value) {}
  constexpr Argument(std::optional<rushlight::Scalar> value) : OptionalScalar(value) {}
  constexpr Argument(bool value) : Bool(value) {}
  constexpr Argument(std::optional<bool> value) : OptionalBool(value) {}
  constexpr Argument(std::int64_t value) : Int(value) {}
  constexpr Argument(std::optional<std::int64_t> value) : OptionalInt(value) {}
  constexpr Argument(double value) : Float(value) {}
  constexpr Argument(std::optional<double> value) : OptionalFloat(value) {}
  constexpr Argument(std::string_view value) : String(value) {}
  constexpr Argument(std::optional<std::string_view> value) : OptionalString(value) {}
  constexpr Argument(IntArrayRef value) : IntList(value) {}
  constexpr Argument(OptionalIntArrayRef value) : OptionalIntList(value) {}
  constexpr Argument(std::optional<ArrayRef<double>> value) : OptionalFloatList(value) {}
  constexpr Argument(ScalarType value) : DType(value) {}
  constexpr Argument(std::optional<ScalarType> value) : OptionalDType(value) {}
  constexpr Argument(std::optional<Device> value) : OptionalDevice(value) {}
  constexpr Argument(std::optional<MemoryFormat> value) : OptionalMemoryFormat(value) {}
  constexpr Argument(std::optional<Layout> value) : OptionalLayout(value) {}
  constexpr Argument(OptionalRef<Generator> value) : OptionalGenerator(value) {}

  Unset unset;
  const rushlight::Tensor* Tensor;
  OptionalRef<rushlight::Tensor> OptionalTensor;
  TensorList Tensors;
  rushlight::Operand Operand;
  std::optional<rushlight::Operand> OptionalOperand;
  rushlight::Scalar Scalar;
  std::optional<rushlight::Scalar> OptionalScalar;
  bool Bool;
  std::optional<bool> OptionalBool;
  std::int64_t Int;
  std::optional<std::int64_t> OptionalInt;
  double Float;
  std::optional<double> OptionalFloat;
  std::string_view String;
  std::optional<std::string_view> OptionalString;
  IntArrayRef IntList;
  OptionalIntArrayRef OptionalIntList;
  std::optional<ArrayRef<double>> OptionalFloatList;
  ScalarType DType;
  std::optional<ScalarType> OptionalDType;
  std::optional<Device> OptionalDevice;
  std::optional<MemoryFormat> OptionalMemoryFormat;
  std::optional<Layout> OptionalLayout;
  OptionalRef<Generator> OptionalGenerator;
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
  /// The result, if it is not a fixed number of tensors.
  std::vector<Tensor> list;
  bool truth = false;
};

struct Parameter {
  std::string_view name;
  ParameterType type;
  bool is_required;
  /// Its value if it is left out.
  Argument fallback = Argument::Unset();
};

enum class Returns : std::uint8_t { Tensors, List, Bool };

/// One signature. A method's first parameter is `self`.
struct Overload {
  std::span<const Parameter> parameters;
  /// How many leading parameters may be given by position.
  std::uint8_t positional;
  /// Whether the last positional parameter is a list that may be spread, as in `zeros(2, 3)`.
  bool variadic;
  /// Whether it only describes memory anew, and so takes no time whatever the sizes.
  bool is_view;
  Returns returns;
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
