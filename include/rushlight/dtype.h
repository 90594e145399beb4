#pragma once

#include <complex>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "rushlight/export.h"
#include "rushlight/half.h"

namespace rushlight {

/// The type of a tensor's elements.
enum class ScalarType : std::uint8_t {
  Bool,
  Byte,
  Char,
  Short,
  Int,
  Long,
  UInt16,
  UInt32,
  UInt64,
  Half,
  BFloat16,
  Float,
  Double,
  ComplexFloat,
  ComplexDouble,
};
using Dtype = ScalarType;

inline constexpr ScalarType kBool = ScalarType::Bool;
inline constexpr ScalarType kByte = ScalarType::Byte, kUInt8 = kByte;
inline constexpr ScalarType kChar = ScalarType::Char, kInt8 = kChar;
inline constexpr ScalarType kShort = ScalarType::Short, kInt16 = kShort;
inline constexpr ScalarType kInt = ScalarType::Int, kInt32 = kInt;
inline constexpr ScalarType kLong = ScalarType::Long, kInt64 = kLong;
inline constexpr ScalarType kUInt16 = ScalarType::UInt16;
inline constexpr ScalarType kUInt32 = ScalarType::UInt32;
inline constexpr ScalarType kUInt64 = ScalarType::UInt64;
inline constexpr ScalarType kHalf = ScalarType::Half, kFloat16 = kHalf;
inline constexpr ScalarType kBFloat16 = ScalarType::BFloat16;
inline constexpr ScalarType kFloat = ScalarType::Float, kFloat32 = kFloat;
inline constexpr ScalarType kDouble = ScalarType::Double, kFloat64 = kDouble;
inline constexpr ScalarType kComplexFloat = ScalarType::ComplexFloat;
inline constexpr ScalarType kComplexDouble = ScalarType::ComplexDouble;

/// The families of dtypes, in the order in which promotion climbs them.
enum class NumberKind : std::uint8_t { Bool, Integer, Floating, Complex };

namespace detail {

struct DTypeFacts {
  const char* name;
  std::uint8_t size;
  NumberKind kind;
  bool is_signed;
};

inline constexpr DTypeFacts kDTypeFacts[] = {
    {"bool", 1, NumberKind::Bool, false},          {"uint8", 1, NumberKind::Integer, false},
    {"int8", 1, NumberKind::Integer, true},        {"int16", 2, NumberKind::Integer, true},
    {"int32", 4, NumberKind::Integer, true},       {"int64", 8, NumberKind::Integer, true},
    {"uint16", 2, NumberKind::Integer, false},     {"uint32", 4, NumberKind::Integer, false},
    {"uint64", 8, NumberKind::Integer, false},     {"float16", 2, NumberKind::Floating, true},
    {"bfloat16", 2, NumberKind::Floating, true},   {"float32", 4, NumberKind::Floating, true},
    {"float64", 8, NumberKind::Floating, true},    {"complex64", 8, NumberKind::Complex, true},
    {"complex128", 16, NumberKind::Complex, true},
};

constexpr const DTypeFacts& facts(ScalarType dtype) { return kDTypeFacts[static_cast<int>(dtype)]; }

template <class T>
constexpr ScalarType find_dtype() {
  if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? kInt8 : sizeof(T) == 2 ? kInt16 : sizeof(T) == 4 ? kInt32 : kInt64;
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 1 ? kUInt8 : sizeof(T) == 2 ? kUInt16 : sizeof(T) == 4 ? kUInt32 : kUInt64;
  } else if constexpr (std::is_same_v<T, Half>) {
    return kHalf;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return kBFloat16;
  } else if constexpr (std::is_same_v<T, float>) {
    return kFloat;
  } else if constexpr (std::is_same_v<T, double>) {
    return kDouble;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return kComplexFloat;
  } else {
    static_assert(std::is_same_v<T, std::complex<double>>, "no dtype holds this C++ type");
    return kComplexDouble;
  }
}

}  // namespace detail

/// The dtypes are numbered from zero up to this count.
inline constexpr int kDTypeCount = std::extent_v<decltype(detail::kDTypeFacts)>;

/// The dtype whose elements have the C++ type `T`.
template <class T>
inline constexpr ScalarType dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

/// For instance "float32".
constexpr std::string_view to_string(ScalarType dtype) { return detail::facts(dtype).name; }
/// In bytes.
constexpr std::int64_t element_size(ScalarType dtype) { return detail::facts(dtype).size; }
constexpr NumberKind kind_of(ScalarType dtype) { return detail::facts(dtype).kind; }
constexpr bool is_signed(ScalarType dtype) { return detail::facts(dtype).is_signed; }
constexpr bool is_complex(ScalarType dtype) { return kind_of(dtype) == NumberKind::Complex; }
constexpr bool is_floating_point(ScalarType dtype) {
  return kind_of(dtype) == NumberKind::Floating;
}

/// The dtype of a complex number's parts; any other dtype is returned as it is.
constexpr ScalarType to_real(ScalarType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == kComplexFloat ? kFloat : kDouble;
}

/// The narrowest complex dtype that holds a floating-point or complex one.
constexpr ScalarType to_complex(ScalarType dtype) {
  return to_real(dtype) == kDouble ? kComplexDouble : kComplexFloat;
}

/// Whether a result of dtype `from` may be written to an output of dtype `to`.
constexpr bool can_cast(ScalarType from, ScalarType to) { return kind_of(from) <= kind_of(to); }

/// The dtype in which two tensors are combined.
RUSHLIGHT_API ScalarType promote_types(ScalarType first, ScalarType second);

/// The dtype of floating-point tensors made without one, in every thread. `kFloat` at first.
RUSHLIGHT_API ScalarType get_default_dtype();
RUSHLIGHT_API void set_default_dtype(ScalarType dtype);

RUSHLIGHT_API std::ostream& operator<<(std::ostream& stream, ScalarType dtype);

}  // namespace rushlight
