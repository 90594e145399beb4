#pragma once

// What the library knows about dtypes beyond their public facts.

#include <complex>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>

#include "rushlight/dtype.h"

namespace rushlight {

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<ScalarType> members) {
    for (const ScalarType member : members) insert(member);
  }
  constexpr void insert(ScalarType dtype) { bits_ |= bit(dtype); }
  constexpr bool contains(ScalarType dtype) const { return (bits_ & bit(dtype)) != 0; }

 private:
  static constexpr std::uint32_t bit(ScalarType dtype) { return 1U << static_cast<int>(dtype); }

  std::uint32_t bits_ = 0;
};

inline constexpr DTypeSet kFloatingDTypes = {kHalf, kBFloat16, kFloat, kDouble};
inline constexpr DTypeSet kInexactDTypes = {kHalf,   kBFloat16,     kFloat,
                                            kDouble, kComplexFloat, kComplexDouble};

/// For instance "float32, float64 or complex64".
std::string to_string(DTypeSet dtypes);

/// The dtype in which arithmetic on `dtype` is done: one of int32, int64, uint64, float32, float64,
/// complex64 and complex128. Kernels exist for those alone. Bool computes as the integers 0 and 1.
constexpr ScalarType compute_dtype(ScalarType dtype) {
  if (dtype == kUInt32) return kLong;
  if (element_size(dtype) >= 4) return dtype;
  return is_floating_point(dtype) ? kFloat : kInt;
}

constexpr DTypeSet compute_dtypes(std::initializer_list<ScalarType> dtypes) {
  DTypeSet computes = {};
  for (const ScalarType dtype : dtypes) computes.insert(compute_dtype(dtype));
  return computes;
}

/// The dtype that a number of this kind has when nothing else decides.
ScalarType default_dtype_for(NumberKind kind);

/// Returns `visit(std::type_identity<T>())` for the C++ type `T` of the dtype's elements.
template <class Visit>
decltype(auto) visit_dtype(ScalarType dtype, Visit&& visit) {
  switch (dtype) {
    case kBool: return visit(std::type_identity<bool>());
    case kUInt8: return visit(std::type_identity<std::uint8_t>());
    case kInt8: return visit(std::type_identity<std::int8_t>());
    case kInt16: return visit(std::type_identity<std::int16_t>());
    case kInt32: return visit(std::type_identity<std::int32_t>());
    case kInt64: return visit(std::type_identity<std::int64_t>());
    case kUInt16: return visit(std::type_identity<std::uint16_t>());
    case kUInt32: return visit(std::type_identity<std::uint32_t>());
    case kUInt64: return visit(std::type_identity<std::uint64_t>());
    case kHalf: return visit(std::type_identity<Half>());
    case kBFloat16: return visit(std::type_identity<BFloat16>());
    case kFloat: return visit(std::type_identity<float>());
    case kDouble: return visit(std::type_identity<double>());
    case kComplexFloat: return visit(std::type_identity<std::complex<float>>());
    case kComplexDouble: break;
  }
  return visit(std::type_identity<std::complex<double>>());
}

}  // namespace rushlight
