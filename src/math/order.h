#pragma once

// Every real dtype is sorted and searched as unsigned integers in the same order.

#include <cstdint>

#include "rushlight/dtype.h"

namespace rushlight::math {

constexpr std::uint64_t infinity_bits(ScalarType dtype) {
  switch (dtype) {
    case kHalf: return 0x7C00;
    case kBFloat16: return 0x7F80;
    case kFloat: return 0x7F800000;
    default: return 0x7FF0000000000000;
  }
}

/// The key of the element with these bits. Both zeros have the same key, and every NaN has all
/// ones. `Key` is an unsigned integer, or lanes of them, at least as wide as the dtype.
template <class Key>
[[gnu::always_inline]] inline Key order_key(const Key& bits, ScalarType dtype) {
  const int top = 8 * static_cast<int>(element_size(dtype)) - 1;
  const Key sign = Key(1) << top;
  if (!is_floating_point(dtype)) return is_signed(dtype) ? bits ^ sign : bits;

  const Key size = bits & (sign - 1);
  const Key ones_if_negative = -(bits >> top);
  const Key ones_if_nan = -(((Key(infinity_bits(dtype)) - size) >> top) & 1);
  return (sign + ((size ^ ones_if_negative) - ones_if_negative)) | ones_if_nan;
}

}  // namespace rushlight::math
