#pragma once

// Loading, converting and storing elements whose dtype is known only while tracing. The conversions
// are those that `MapPlan` describes.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "core/plans/elements.h"
#include "gpu/builder.h"
#include "math/dtypes.h"

namespace rushlight::gpu {

using math::kDTypeIn;

/// A value of one of the compute dtypes.
using Number = std::variant<I32, I64, U64, F32, F64, Complex<F32>, Complex<F64>>;

inline U64 wide(U32 word) { return cast<std::uint64_t>(word); }

/// How the bits of a tensor's elements are to be read. It may be part of a key.
struct Encoding {
  ScalarType dtype = kBool;
  bool conj = false;
  bool neg = false;
};

inline Encoding encoding_of(const Elements& elements) {
  return {elements.dtype, elements.conj, elements.neg};
}

/// The words that hold an element in a kernel: one at least.
constexpr int words_in(ScalarType dtype) { return static_cast<int>(element_size(dtype) + 3) / 4; }

/// A dtype whose elements are moved like any of that size.
constexpr ScalarType dtype_of_size(std::int64_t bytes) {
  constexpr std::array kBySize = {kUInt8, kUInt16, kInt, kLong, kComplexDouble};
  return kBySize[std::countr_zero(static_cast<std::uint64_t>(bytes))];
}

/// Whether a run of `count` elements may start at this address.
inline bool aligned_for_run(const Elements& elements, std::int64_t count) {
  const auto bytes = static_cast<std::uintptr_t>(count * element_size(elements.dtype));
  return (reinterpret_cast<std::uintptr_t>(elements.data) & (bytes - 1)) == 0;
}

/// Makes the lazy flags part of an element's bits, changing no others.
Words resolve_flags(Encoding encoding, Words bits);
/// Gives a number of `compute_dtype(dtype)`.
Number decode(ScalarType dtype, std::span<const U32> bits);
/// `compute` is a compute dtype.
Number convert(const Number& number, ScalarType compute);
/// Converts any number to the dtype.
Words encode(ScalarType dtype, const Number& number);

/// Whether the host passed an address, and not null.
template <class T>
Condition is_given(const Argument<T*>& pointer) {
  return pointer().address() != 0;
}

/// A `Pointer` to elements of any dtype, which it moves as their bits.
class ElementPointer {
 public:
  ElementPointer(U64 address, Encoding encoding) : address_(address), encoding_(encoding) {}
  ElementPointer(Pointer<const std::byte> pointer, Encoding encoding)
      : ElementPointer(pointer.address(), encoding) {}

  ElementPointer operator+(Offset offset) const {
    return {address_ + offset.times(bytes()), encoding_};
  }

  /// These resolve the lazy flags.
  Words load() const { return load_run(1)[0]; }
  std::vector<Words> load_run(int count) const;

  void store(const Words& element) const { store_run({&element, 1}); }
  void store_run(std::span<const Words> elements) const;
  /// Stores no more than the first `room` elements, which is at least 1. The run needs no alignment
  /// unless it is said to have it.
  void store_clipped(std::span<const Words> elements, U32 room, bool aligned) const;

 private:
  int bytes() const { return static_cast<int>(element_size(encoding_.dtype)); }

  U64 address_;
  Encoding encoding_;
};

}  // namespace rushlight::gpu
