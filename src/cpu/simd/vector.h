#pragma once

// The CPU's family of lanes (rushlight/lanes.h): one Highway vector. Only files in this folder may
// include it; cpu/instruction_set.h says how they are built.

#include <hwy/highway.h>

#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "rushlight/lanes.h"

namespace rushlight::cpu::RUSHLIGHT_SET {

namespace hn = hwy::HWY_NAMESPACE;

/// A truth value for each lane of a vector whose elements are as wide as `Real`.
template <class Real>
struct VectorMask {
  using Tag = hn::ScalableTag<Real>;

  RUSHLIGHT_INLINE bool any() const { return !hn::AllFalse(Tag(), raw); }
  RUSHLIGHT_INLINE bool all() const { return hn::AllTrue(Tag(), raw); }

  RUSHLIGHT_INLINE VectorMask operator&(VectorMask other) const {
    return {hn::And(raw, other.raw)};
  }
  RUSHLIGHT_INLINE VectorMask operator|(VectorMask other) const { return {hn::Or(raw, other.raw)}; }
  RUSHLIGHT_INLINE VectorMask operator^(VectorMask other) const {
    return {hn::Xor(raw, other.raw)};
  }
  RUSHLIGHT_INLINE VectorMask operator!() const { return {hn::Not(raw)}; }

  hn::Mask<Tag> raw;
};

/// The one element type of each width for which masks are made.
template <class T>
using MaskElement =
    std::conditional_t<(sizeof(T) >= 4), std::conditional_t<sizeof(T) == 4, float, double>,
                       std::conditional_t<sizeof(T) == 1, std::int8_t, std::int16_t>>;

/// With integers of 8 or 16 bits it only adds, multiplies, compares, selects and combines bits.
template <class T>
struct Vector {
  using Element = T;
  template <class U>
  using With = Vector<U>;
  using Mask = VectorMask<MaskElement<T>>;
  using Tag = hn::ScalableTag<T>;
  using Raw = hn::Vec<Tag>;

  static constexpr int kLanes = static_cast<int>(HWY_LANES(T));

  Vector() = default;
  RUSHLIGHT_INLINE Vector(T value) : raw(hn::Set(Tag(), value)) {}
  RUSHLIGHT_INLINE explicit Vector(Raw lanes) : raw(lanes) {}

  /// 0, 1, 2 and so on.
  RUSHLIGHT_INLINE static Vector lane_numbers() {
    // Highway 1.0's Iota is a scalar loop.
    static constexpr T kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return Vector(hn::LoadU(Tag(), kNumbers));
  }

  static constexpr math::Arithmetic arithmetic() {
    return {.fused = HWY_NATIVE_FMA != 0, .exact_division = true, .subnormals = true};
  }

  RUSHLIGHT_INLINE friend Vector operator+(Vector a, Vector b) {
    return Vector(hn::Add(a.raw, b.raw));
  }
  RUSHLIGHT_INLINE friend Vector operator-(Vector a, Vector b) {
    return Vector(hn::Sub(a.raw, b.raw));
  }
  RUSHLIGHT_INLINE friend Vector operator/(Vector a, Vector b) {
    if constexpr (std::floating_point<T>) {
      return Vector(hn::Div(a.raw, b.raw));
    } else {
      // Only scalar instructions divide integers, and they trap.
      constexpr T kLowest = std::numeric_limits<T>::lowest();
      const Mask traps = (b == T{0}) | ((a == kLowest) & (b == static_cast<T>(-1)));
      T quotients[kLanes];
      T divisors[kLanes];
      hn::StoreU(a.raw, Tag(), quotients);
      hn::StoreU(select(traps, T{1}, b).raw, Tag(), divisors);
      for (int i = 0; i < kLanes; ++i) quotients[i] /= divisors[i];
      return Vector(hn::LoadU(Tag(), quotients));
    }
  }
  RUSHLIGHT_INLINE friend Vector operator*(Vector a, Vector b) {
    if constexpr (std::integral<T> && sizeof(T) == 8) {
      using U = Vector<std::uint64_t>;
      const U x = U::from_bits(a);
      const U y = U::from_bits(b);
      const U crossed = U::multiply_low_halves(x >> 32, y) + U::multiply_low_halves(x, y >> 32);
      return from_bits(U::multiply_low_halves(x, y) + (crossed << 32));
    } else if constexpr (sizeof(T) == 1) {
      using U = Vector<std::uint16_t>;
      const U x = U::from_bits(a);
      const U y = U::from_bits(b);
      return from_bits(((x * y) & U(0x00FF)) | ((x >> 8) * (y & U(0xFF00))));
    } else {
      return Vector(hn::Mul(a.raw, b.raw));
    }
  }
  RUSHLIGHT_INLINE friend Vector operator-(Vector a) {
    if constexpr (std::floating_point<T>) {
      return Vector(hn::Neg(a.raw));
    } else {
      return Vector(T{0}) - a;
    }
  }

  RUSHLIGHT_INLINE friend Vector operator&(Vector a, Vector b) {
    return Vector(hn::And(a.raw, b.raw));
  }
  RUSHLIGHT_INLINE friend Vector operator|(Vector a, Vector b) {
    return Vector(hn::Or(a.raw, b.raw));
  }
  RUSHLIGHT_INLINE friend Vector operator^(Vector a, Vector b) {
    return Vector(hn::Xor(a.raw, b.raw));
  }
  RUSHLIGHT_INLINE friend Vector operator~(Vector a) { return Vector(hn::Not(a.raw)); }
  RUSHLIGHT_INLINE friend Vector operator<<(Vector a, Vector b) {
    return Vector(hn::Shl(a.raw, b.raw));
  }
  RUSHLIGHT_INLINE friend Vector operator>>(Vector a, Vector b) {
    return Vector(hn::Shr(a.raw, b.raw));
  }
  RUSHLIGHT_INLINE friend Vector operator<<(Vector a, int bits) {
    return Vector(hn::ShiftLeftSame(a.raw, bits));
  }
  RUSHLIGHT_INLINE friend Vector operator>>(Vector a, int bits) {
    return Vector(hn::ShiftRightSame(a.raw, bits));
  }

  RUSHLIGHT_INLINE friend Mask operator==(Vector a, Vector b) { return wrap(hn::Eq(a.raw, b.raw)); }
  RUSHLIGHT_INLINE friend Mask operator!=(Vector a, Vector b) { return !(a == b); }
  RUSHLIGHT_INLINE friend Mask operator<(Vector a, Vector b) { return wrap(hn::Lt(a.raw, b.raw)); }
  RUSHLIGHT_INLINE friend Mask operator>(Vector a, Vector b) { return b < a; }
  RUSHLIGHT_INLINE friend Mask operator>=(Vector a, Vector b) { return b <= a; }
  RUSHLIGHT_INLINE friend Mask operator<=(Vector a, Vector b) {
    if constexpr (std::floating_point<T>) {
      return wrap(hn::Le(a.raw, b.raw));
    } else {
      return !(b < a);
    }
  }

  RUSHLIGHT_INLINE static Vector select(Mask mask, Vector if_true, Vector if_false) {
    return Vector(hn::IfThenElse(hn::RebindMask(Tag(), mask.raw), if_true.raw, if_false.raw));
  }
  template <class U>
  RUSHLIGHT_INLINE static Vector from_bits(Vector<U> x) {
    return Vector(hn::BitCast(Tag(), x.raw));
  }
  template <class U>
  RUSHLIGHT_INLINE static Vector from_value(Vector<U> x) {
    return Vector(hn::ConvertTo(Tag(), x.raw));
  }
  RUSHLIGHT_INLINE static Vector multiply_add(Vector a, Vector b, Vector c) {
    return Vector(hn::MulAdd(a.raw, b.raw, c.raw));
  }
  RUSHLIGHT_INLINE static Vector square_root(Vector x) { return Vector(hn::Sqrt(x.raw)); }
  RUSHLIGHT_INLINE static Vector magnitude(Vector x) { return Vector(hn::Abs(x.raw)); }
  RUSHLIGHT_INLINE static Vector round_to_even(Vector x) { return Vector(hn::Round(x.raw)); }
  RUSHLIGHT_INLINE static Vector smaller(Vector a, Vector b) {
    return Vector(hn::Min(a.raw, b.raw));
  }
  RUSHLIGHT_INLINE static Vector larger(Vector a, Vector b) {
    return Vector(hn::Max(a.raw, b.raw));
  }

  /// The full products of the lower 32 bits of 64-bit lanes.
  RUSHLIGHT_INLINE static Vector multiply_low_halves(Vector a, Vector b) {
    const hn::Repartition<std::uint32_t, Tag> halves;
    return Vector(hn::MulEven(hn::BitCast(halves, a.raw), hn::BitCast(halves, b.raw)));
  }

  RUSHLIGHT_INLINE static Vector multiply_high(Vector a, Vector b) {
    using U = Vector<std::uint64_t>;
    const U x = U::from_bits(a);
    const U y = U::from_bits(b);
    const U low = U::multiply_low_halves(x, y) >> 32;
    const U high = U::multiply_low_halves(x >> 32, y >> 32);
    if constexpr (sizeof(T) == 4) {
      return Vector(hn::OddEven(from_bits(high).raw, from_bits(low).raw));
    } else {
      const U first = U::multiply_low_halves(x >> 32, y) + low;
      const U second = U::multiply_low_halves(x, y >> 32) + (first & U(0xFFFFFFFF));
      return high + (first >> 32) + (second >> 32);
    }
  }

  template <class Index>
  RUSHLIGHT_INLINE static Vector lookup(const T* table, std::size_t /*size*/, Vector<Index> index) {
    return Vector(hn::GatherIndex(Tag(), table, index.raw));
  }

  template <std::size_t kCount, class Compute>
  RUSHLIGHT_INLINE static std::array<Vector, kCount> where_needed(
      Mask mask, Compute& compute, const std::array<Vector, kCount>& otherwise) {
    if (mask.any()) [[unlikely]] {
      return select_each(mask, compute(), otherwise);
    }
    return otherwise;
  }

  template <std::size_t kCount, class Unfinished, class Step>
  RUSHLIGHT_INLINE static std::array<Vector, kCount> iterate(std::array<Vector, kCount> state,
                                                             Unfinished& unfinished, Step& step) {
    for (Mask mask = unfinished(state); mask.any(); mask = unfinished(state)) {
      state = select_each(mask, step(state), state);
    }
    return state;
  }

  Raw raw;

 private:
  RUSHLIGHT_INLINE static Mask wrap(hn::Mask<Tag> mask) {
    return {hn::RebindMask(typename Mask::Tag(), mask)};
  }

  template <std::size_t kCount>
  RUSHLIGHT_INLINE static std::array<Vector, kCount> select_each(
      Mask mask, const std::array<Vector, kCount>& if_true,
      const std::array<Vector, kCount>& if_false) {
    std::array<Vector, kCount> chosen;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kCount; ++i) chosen[i] = select(mask, if_true[i], if_false[i]);
    return chosen;
  }
};

/// sum + x * y, also for integers.
template <class T>
RUSHLIGHT_INLINE Vector<T> add_product(Vector<T> sum, Vector<T> x, Vector<T> y) {
  if constexpr (std::integral<T>) {
    return sum + x * y;
  } else {
    return Vector<T>::multiply_add(x, y, sum);
  }
}

/// The sum of all lanes.
template <class T>
RUSHLIGHT_INLINE T total_of(Vector<T> lanes) {
  return hn::GetLane(hn::SumOfLanes(typename Vector<T>::Tag(), lanes.raw));
}

/// Loads and stores need only the alignment of an element.
template <class T>
RUSHLIGHT_INLINE Vector<T> load(const T* source) {
  return Vector<T>(hn::LoadU(typename Vector<T>::Tag(), source));
}

template <class T>
RUSHLIGHT_INLINE void store(T* destination, Vector<T> value) {
  hn::StoreU(value.raw, typename Vector<T>::Tag(), destination);
}

template <class T>
RUSHLIGHT_INLINE math::Complex<Vector<T>> load(const std::complex<T>* source) {
  math::Complex<Vector<T>> value;
  hn::LoadInterleaved2(typename Vector<T>::Tag(), reinterpret_cast<const T*>(source), value.re.raw,
                       value.im.raw);
  return value;
}

template <class T>
RUSHLIGHT_INLINE void store(std::complex<T>* destination, const math::Complex<Vector<T>>& value) {
  hn::StoreInterleaved2(value.re.raw, value.im.raw, typename Vector<T>::Tag(),
                        reinterpret_cast<T*>(destination));
}

/// The lanes that hold elements of the C++ type `T`, which may be a `std::complex`.
template <class T>
using LanesOf = decltype(load(static_cast<const T*>(nullptr)));

/// How many elements `load` and `store` move.
template <class T>
inline constexpr int kLanes = Vector<T>::kLanes;
template <class T>
inline constexpr int kLanes<std::complex<T>> = Vector<T>::kLanes;

}  // namespace rushlight::cpu::RUSHLIGHT_SET
