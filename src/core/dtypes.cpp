#include "core/dtypes.h"

#include <algorithm>
#include <atomic>
#include <ostream>

#include "core/fail.h"

namespace rushlight {
namespace {

std::atomic<ScalarType> default_dtype = kFloat;

ScalarType wider(ScalarType first, ScalarType second) {
  return element_size(first) >= element_size(second) ? first : second;
}

ScalarType promote_integers(ScalarType first, ScalarType second) {
  if (is_signed(first) == is_signed(second)) return wider(first, second);
  const ScalarType with_sign = is_signed(first) ? first : second;
  switch (is_signed(first) ? second : first) {
    case kUInt8: return wider(with_sign, kInt16);
    case kUInt16: return wider(with_sign, kInt32);
    case kUInt32: return kInt64;
    default:
      fail<DTypeError>("no dtype holds both {} and {}; convert one of them first", first, second);
  }
}

}  // namespace

ScalarType promote_types(ScalarType first, ScalarType second) {
  if (first == second) return first;
  if (kind_of(first) < kind_of(second)) std::swap(first, second);
  if (kind_of(second) == NumberKind::Bool) return first;
  if (kind_of(first) == NumberKind::Integer) return promote_integers(first, second);
  if (kind_of(second) == NumberKind::Integer) return first;
  if (is_complex(first)) return wider(first, to_complex(second));
  // Neither half type holds the other.
  return element_size(first) == element_size(second) ? kFloat : wider(first, second);
}

ScalarType get_default_dtype() { return default_dtype.load(std::memory_order_relaxed); }

void set_default_dtype(ScalarType dtype) {
  if (!is_floating_point(dtype)) {
    throw TypeError(text("set_default_dtype: got {}; expected a floating-point dtype", dtype));
  }
  default_dtype.store(dtype, std::memory_order_relaxed);
}

ScalarType default_dtype_for(NumberKind kind) {
  if (kind == NumberKind::Bool) return kBool;
  if (kind == NumberKind::Integer) return kLong;
  return kind == NumberKind::Floating ? get_default_dtype() : to_complex(get_default_dtype());
}

std::string to_string(DTypeSet dtypes) {
  std::string list;
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<ScalarType>(i);
    if (dtypes.contains(dtype)) list.append(list.empty() ? "" : ", ").append(to_string(dtype));
  }
  const std::size_t last_comma = list.rfind(',');
  return last_comma == std::string::npos ? list : list.replace(last_comma, 1, " or");
}

std::ostream& operator<<(std::ostream& stream, ScalarType dtype) {
  return stream << to_string(dtype);
}

}  // namespace rushlight
