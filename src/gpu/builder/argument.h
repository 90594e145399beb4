#pragma once

// What a launch hands to a kernel.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "gpu/builder/memory.h"
#include "gpu/builder/value.h"
#include "gpu/builder/words.h"

namespace rushlight::gpu {

/// The words that will be at this place in the `Arguments` of each launch.
Words argument_words(const void* member, int bytes);

/// A member of a kernel's `Arguments`, at any depth of structs and arrays. The host sets it, and
/// the kernel calls it to read it. Only those that a kernel uses reach the device, so the others
/// cost nothing and may be left unset.
template <class T>
class Argument {
  static_assert(sizeof(T) >= 4);

 public:
  Argument() = default;
  Argument(T value) : value_(value) {}

  Traced<T> operator()() const { return from_words<Traced<T>>(argument_words(&value_, sizeof(T))); }

 private:
  T value_;
};

template <class T>
class Argument<T*> {
 public:
  Argument() = default;
  Argument(std::conditional_t<std::is_const_v<T>, const void*, void*> device_address)
      : address_(reinterpret_cast<std::uintptr_t>(device_address)) {}

  Pointer<T> operator()() const { return Pointer<T>(address_()); }

 private:
  Argument<std::uint64_t> address_;
};

/// The bound on what a `Divisor` divides, and so on the indices within one launch.
inline constexpr std::int64_t kIndexLimit = std::int64_t{0x80000000};

/// An argument from 1 to `kIndexLimit` to divide by, with a multiplication and a shift (Granlund
/// and Montgomery, "Division by invariant integers using multiplication", 1994).
class Divisor {
 public:
  struct Result {
    U32 quotient;
    U32 remainder;
  };

  Divisor() = default;
  Divisor(std::uint32_t value) : value_(value) {
    const auto shift = static_cast<std::uint32_t>(std::bit_width(value - 1));
    shift_ = shift;
    multiplier_ = static_cast<std::uint32_t>((((1ULL << shift) - value) << 32U) / value + 1);
  }

  U32 operator()() const { return value_(); }
  Result divide(U32 dividend) const {
    const U32 quotient = (multiply_high(dividend, multiplier_()) + dividend) >> shift_();
    return {quotient, dividend - quotient * value_()};
  }

 private:
  Argument<std::uint32_t> value_;
  Argument<std::uint32_t> multiplier_;
  Argument<std::uint32_t> shift_;
};

}  // namespace rushlight::gpu
