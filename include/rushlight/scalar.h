#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>

#include "rushlight/dtype.h"
#include "rushlight/export.h"

namespace rushlight {

/// One number on the host, held without loss. In promotion it counts only by its kind, so a
/// float32 tensor times `2.0` stays float32.
class RUSHLIGHT_API Scalar {
 public:
  constexpr Scalar() : Scalar(0) {}

  template <std::integral T>
  constexpr Scalar(T value) : integer_(static_cast<std::int64_t>(value)), type_(kLong) {
    if (std::is_same_v<T, bool>) type_ = kBool;
    if (std::is_unsigned_v<T> && integer_ < 0) type_ = kUInt64;
  }

  template <std::floating_point T>
  constexpr Scalar(T value) : real_(static_cast<double>(value)), type_(kDouble) {}

  template <std::floating_point T>
  constexpr Scalar(std::complex<T> value)
      : real_(value.real()), imaginary_(value.imag()), type_(kComplexDouble) {}

  Scalar(Half value) : Scalar(static_cast<float>(value)) {}
  Scalar(BFloat16 value) : Scalar(static_cast<float>(value)) {}

  /// Reads one element of the given dtype from host memory.
  static Scalar load(const void* element, ScalarType dtype);
  /// Writes one element of the given dtype, converting as `Tensor::to` does: without a check.
  void store(void* element, ScalarType dtype) const;

  /// `kBool`, `kLong`, `kDouble`, `kComplexDouble`, or `kUInt64` for an integer beyond `kLong`.
  constexpr ScalarType type() const { return type_; }
  constexpr NumberKind kind() const { return kind_of(type_); }

  /// Whether the dtype holds this value, rounding and truncation aside.
  bool fits(ScalarType dtype) const;
  /// Throws unless `fits(dtype)`.
  void check_fits(ScalarType dtype) const;

  /// The value as a `T`. Throws if it does not fit.
  template <class T>
  T to() const {
    check_fits(dtype_of<T>);
    T value;
    store(&value, dtype_of<T>);
    return value;
  }

  bool toBool() const { return to<bool>(); }
  int toInt() const { return to<int>(); }
  std::int64_t toLong() const { return to<std::int64_t>(); }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return to<double>(); }
  std::complex<double> toComplexDouble() const { return to<std::complex<double>>(); }

  /// Compares values, whatever their kinds.
  bool operator==(const Scalar& other) const;

 private:
  template <class T>
  T cast() const;

  union {
    std::int64_t integer_;
    double real_;
  };
  double imaginary_ = 0;
  ScalarType type_;
};

RUSHLIGHT_API std::string to_string(const Scalar& value);
RUSHLIGHT_API std::ostream& operator<<(std::ostream& stream, const Scalar& value);

}  // namespace rushlight
