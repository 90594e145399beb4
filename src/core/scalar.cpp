#include "rushlight/scalar.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <ostream>
#include <utility>

#include "core/dtypes.h"
#include "core/fail.h"

namespace rushlight {
namespace {

template <class T>
constexpr bool kIsComplex = is_complex(dtype_of<T>);

/// Truncates and wraps. C++ leaves a value out of range undefined, so that gives zero.
std::uint64_t truncate(double value) {
  if (value >= 0 && value < 0x1p64) return static_cast<std::uint64_t>(value);
  return value < 0 && value >= -0x1p63 ? static_cast<std::int64_t>(value) : 0;
}

template <class T>
bool real_fits(double value) {
  if constexpr (kIsComplex<T>) {
    return real_fits<typename T::value_type>(value);
  } else if constexpr (std::is_integral_v<T>) {
    const double whole = std::trunc(value);
    return whole >= static_cast<double>(std::numeric_limits<T>::min()) &&
           whole < std::ldexp(1.0, std::numeric_limits<T>::digits);
  } else if constexpr (std::is_same_v<T, double>) {
    return true;
  } else {
    const float rounded = T(static_cast<float>(value));
    return std::isfinite(rounded) || !std::isfinite(value);
  }
}

}  // namespace

template <class T>
T Scalar::cast() const {
  const bool is_whole = kind() <= NumberKind::Integer;
  if constexpr (kIsComplex<T>) {
    using Real = typename T::value_type;
    return {cast<Real>(), static_cast<Real>(imaginary_)};
  } else if constexpr (std::is_same_v<T, bool>) {
    return is_whole ? integer_ != 0 : real_ != 0 || imaginary_ != 0;
  } else if constexpr (std::is_integral_v<T>) {
    return is_whole ? static_cast<T>(integer_) : static_cast<T>(truncate(real_));
  } else if constexpr (std::is_floating_point_v<T>) {
    if (type_ == kUInt64) return static_cast<T>(static_cast<std::uint64_t>(integer_));
    return is_whole ? static_cast<T>(integer_) : static_cast<T>(real_);
  } else {
    return T(cast<float>());
  }
}

Scalar Scalar::load(const void* element, ScalarType dtype) {
  // Foreign memory may hold any byte in a bool.
  if (dtype == kBool) return *static_cast<const unsigned char*>(element) != 0;
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    T value;
    std::memcpy(static_cast<void*>(&value), element, sizeof value);
    return Scalar(value);
  });
}

void Scalar::store(void* element, ScalarType dtype) const {
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    const T value = cast<T>();
    std::memcpy(element, &value, sizeof value);
  });
}

bool Scalar::fits(ScalarType dtype) const {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_same_v<T, bool>) {
      return true;
    } else {
      if constexpr (std::is_integral_v<T>) {
        if (type_ == kUInt64) return dtype == kUInt64;
        if (kind() <= NumberKind::Integer) return std::in_range<T>(integer_);
      }
      return real_fits<T>(cast<double>()) &&
             (imaginary_ == 0 || (kIsComplex<T> && real_fits<T>(imaginary_)));
    }
  });
}

void Scalar::check_fits(ScalarType dtype) const {
  if (!fits(dtype)) fail("the value {} cannot be converted to {} without overflow", *this, dtype);
}

bool Scalar::operator==(const Scalar& other) const {
  if (kind() > other.kind()) return other.operator==(*this);
  if (other.kind() <= NumberKind::Integer) {
    return integer_ == other.integer_ && (type_ == kUInt64) == (other.type_ == kUInt64);
  }
  if (cast<std::complex<double>>() != other.cast<std::complex<double>>()) return false;
  // A large integer also equals, as a double, the doubles that it is merely rounded to.
  return kind() > NumberKind::Integer ||
         (other.fits(type_) && other.cast<std::int64_t>() == integer_);
}

std::string to_string(const Scalar& value) {
  switch (value.type()) {
    case kBool: return value.toBool() ? "True" : "False";
    case kLong: return std::to_string(value.toLong());
    case kUInt64: return std::to_string(value.to<std::uint64_t>());
    case kDouble: return text("{}", value.toDouble());
    default:
      return text("({}{:+}j)", value.toComplexDouble().real(), value.toComplexDouble().imag());
  }
}

std::ostream& operator<<(std::ostream& stream, const Scalar& value) {
  return stream << to_string(value);
}

}  // namespace rushlight
