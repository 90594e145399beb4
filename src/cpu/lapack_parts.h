#pragma once

// What several callers of LAPACK share.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>

#include "core/fail.h"

namespace rushlight::cpu {

inline int lapack_int(std::int64_t count) {
  if (count > std::numeric_limits<int>::max()) {
    fail("a size, stride or workspace is {}; expected one below 2^31, which LAPACK needs", count);
  }
  return static_cast<int>(count);
}

/// LAPACK may loop for ever on other numbers, index out of bounds, or end the process.
template <class T>
bool all_finite(const T* entries, std::int64_t count) {
  return std::all_of(entries, entries + count, [](const T& entry) {
    return std::isfinite(std::real(entry)) && std::isfinite(std::imag(entry));
  });
}

template <class T>
void fill_with_nan(T* entries, std::int64_t count) {
  std::fill_n(entries, count, std::numeric_limits<float>::quiet_NaN());
}

}  // namespace rushlight::cpu
