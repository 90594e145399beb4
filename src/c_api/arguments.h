#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "c_api/handles.h"
#include "rushlight/c_types.h"
#include "rushlight/tensor.h"

namespace rushlight::c_api {

/// Checks one argument of a C function, and converts it to what C++ takes. Where the type is
/// optional, a null pointer or an enumerator of zero is none.
class Argument {
 public:
  Argument(const char* function, const char* name) : function_(function), name_(name) {}

  /// What a pointer points to, which must not be null.
  template <class T>
  T& target(T* pointer) const {
    if (pointer == nullptr) refuse("null", "a pointer");
    return *pointer;
  }

  const Tensor& tensor(const RushlightTensor* handle) const;
  /// The same, or an undefined tensor for null.
  Tensor tensor_or_undefined(const RushlightTensor* handle) const;
  OptionalRef<Tensor> optional_tensor(const RushlightTensor* handle) const;
  std::vector<Tensor> tensors(RushlightTensor* const* handles, std::size_t count) const;

  Operand operand(const RushlightTensor* handle) const;
  std::optional<Operand> optional_operand(const RushlightTensor* handle) const;
  Scalar scalar(const RushlightScalar& number) const;
  std::optional<Scalar> optional_scalar(const RushlightScalar* number) const;

  template <class T>
  std::optional<T> optional_value(const T* value) const {
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }

  template <class T>
  ArrayRef<T> array(const T* first, std::size_t count) const {
    check_array(first != nullptr, count, sizeof(T));
    return {first, count};
  }
  OptionalIntArrayRef optional_array(const std::int64_t* first, std::size_t count) const;
  std::optional<ArrayRef<double>> optional_array(const double* first, std::size_t count) const;

  std::string_view text(const char* characters) const;
  std::optional<std::string_view> optional_text(const char* characters) const;
  Device device(const char* name) const { return {text(name)}; }
  std::optional<Device> optional_device(const char* name) const;

  ScalarType dtype(RushlightDType code) const;
  std::optional<ScalarType> optional_dtype(RushlightDType code) const;
  std::optional<Layout> optional_layout(RushlightLayout code) const;
  std::optional<MemoryFormat> optional_memory_format(RushlightMemoryFormat code) const;
  TensorOptions options(const RushlightOptions* given) const;
  OptionalRef<Generator> optional_generator(const RushlightGenerator* handle) const;

  /// Throws a `ValueError`.
  [[noreturn, gnu::cold]] void refuse(std::string_view given, std::string_view expected) const;

 private:
  void check_array(bool is_given, std::size_t count, std::size_t element_size) const;
  template <class Enum>
  std::optional<Enum> enumerator(std::int32_t code, Enum last, std::string_view type) const;

  const char* function_;
  const char* name_;
};

/// Gives the `Argument`s of one function by their names.
class Arguments {
 public:
  explicit Arguments(const char* function) : function_(function) {}
  Argument operator[](const char* name) const { return {function_, name}; }

 private:
  const char* function_;
};

/// C numbers each enumeration from one, in the order of C++.
template <class Enum>
constexpr std::int32_t code_of(Enum value) {
  return static_cast<std::int32_t>(value) + 1;
}

}  // namespace rushlight::c_api
