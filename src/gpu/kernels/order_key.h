#pragma once

#include <cstdint>

#include "gpu/kernels/elements.h"
#include "math/order.h"

namespace rushlight::gpu {

/// The key of math/order.h for an element whose dtype is known only while tracing.
class OrderKey {
 public:
  /// The element is in the first words of `bits`.
  OrderKey(ScalarType dtype, const Words& bits)
      : dtype_(dtype),
        key_(is_wide() ? math::order_key(from_words<U64>(bits), dtype)
                       : join_words(math::order_key(bits[0], dtype), 0)) {}

  static OrderKey load(const ElementPointer& element, ScalarType dtype) {
    return {dtype, element.load()};
  }

  /// The bits from `shift` up, as many as fit.
  U32 bits_from(U32 shift) const {
    return is_wide() ? low_word(key_ >> cast<std::uint64_t>(shift)) : low_word(key_) >> shift;
  }

  Condition is_nan() const {
    if (!is_floating_point(dtype_)) return false;
    return (is_wide() ? high_word(key_) : low_word(key_)) == ~0U;
  }

  friend Condition operator<(const OrderKey& a, const OrderKey& b) {
    return a.is_wide() ? a.key_ < b.key_ : low_word(a.key_) < low_word(b.key_);
  }
  friend Condition operator==(const OrderKey& a, const OrderKey& b) {
    return a.is_wide() ? a.key_ == b.key_ : low_word(a.key_) == low_word(b.key_);
  }

 private:
  bool is_wide() const { return words_in(dtype_) == 2; }

  ScalarType dtype_;
  U64 key_;
};

/// How many of a sorted row's keys, of which it has at least one, are `before` something. Rows of
/// one length take the same steps.
template <class Index, class Before>
Index count_before(const ElementPointer& row, ScalarType dtype, Index length, Before before) {
  Variable<Index> passed;
  Variable<Index> rest(length);
  const auto advance = [&](Index step) {
    passed += select(before(OrderKey::load(row + (passed + step - 1), dtype)), step, 0);
  };
  loop_while([&] { return rest > 1; },
             [&] {
               const Index half = rest >> 1;
               advance(half);
               rest = rest - half;
             });
  advance(1);
  return passed;
}

}  // namespace rushlight::gpu
