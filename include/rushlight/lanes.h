#pragma once

// The abstract number that the library's mathematics is written over, and so is a user's own: see
// elementwise.h.
//
// A `Lanes` type stands for one number in each of many independent lanes: a SIMD vector on the CPU,
// and on a GPU a tracing value that records what each thread will do. So code over it cannot branch
// on a value; it selects, or uses one of the two control forms.
//
// A family of such types has one member `V` for each of float, double, int32_t, uint32_t, int64_t
// and uint64_t. Only members of one width mix, since on the CPU the widths differ in lane count.
//
//   V::Element, V::With<U>      the element type; the family's member for the element type U
//   V::Mask                     a truth value per lane, with & | ^ !; the same type across a width
//   V(), V(element)             some value; a constant in every lane (implicit)
//   + - * and unary -           integers wrap; each floating-point operation rounds by itself
//   /                           integers truncate, slowly; a zero divisor gives any value, no trap
//   & | ^ ~                     integers only
//   << >>                       integers only, by an int or a V from 0 to the width less one
//   == != < <= > >=             give a Mask; only != holds for NaN
//
// The rest are static members, which the functions below wrap and describe.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

/// Vector code is fast only if it is inlined whole into its loop.
#ifndef RUSHLIGHT_INLINE
#define RUSHLIGHT_INLINE [[gnu::always_inline]] inline
#endif

namespace rushlight::math {

template <class V>
concept Lanes = requires {
  typename V::Element;
  typename V::Mask;
};
template <class V>
concept RealLanes = Lanes<V> && std::floating_point<typename V::Element>;
template <class V>
concept IntegerLanes = Lanes<V> && std::integral<typename V::Element>;

template <Lanes V>
using Element = typename V::Element;
template <Lanes V>
using Mask = typename V::Mask;
/// The integers that are as wide as `V`.
template <Lanes V>
using Signed = typename V::template With<
    std::conditional_t<sizeof(Element<V>) == 4, std::int32_t, std::int64_t>>;
template <Lanes V>
using Unsigned = typename V::template With<
    std::conditional_t<sizeof(Element<V>) == 4, std::uint32_t, std::uint64_t>>;

/// A complex number in each lane.
template <RealLanes V>
struct Complex {
  V re;
  V im;
};

/// What the arithmetic beneath a family is like, from `V::arithmetic()`. It is a constant on the
/// CPU and known while tracing on a GPU, so a plain `if` on it costs nothing.
struct Arithmetic {
  /// `multiply_add` rounds once.
  bool fused;
  /// `/` and `square_root` round correctly. Otherwise they may be off by 2.5 ULP, and `/` is valid
  /// only for a divisor whose reciprocal is a normal number, or which is zero, infinite or NaN.
  bool exact_division;
  /// Subnormal operands and results are kept. Otherwise they may be taken as zero.
  bool subnormals;
};

template <Lanes V>
RUSHLIGHT_INLINE V select(const Mask<V>& mask, const V& if_true,
                          const std::type_identity_t<V>& if_false) {
  return V::select(mask, if_true, if_false);
}

/// The same bits as another type of the same width.
template <Lanes To, Lanes From>
RUSHLIGHT_INLINE To bit_cast(const From& x) {
  return To::from_bits(x);
}

/// Between a floating-point type and the signed integers of its width: rounding one way, and
/// truncating the other way, where a value out of range gives any result.
template <Lanes To, Lanes From>
RUSHLIGHT_INLINE To convert(const From& x) {
  return To::from_value(x);
}

/// a * b + c, which is fused only if `Arithmetic::fused`.
template <RealLanes V>
RUSHLIGHT_INLINE V multiply_add(const V& a, const std::type_identity_t<V>& b,
                                const std::type_identity_t<V>& c) {
  return V::multiply_add(a, b, c);
}

template <RealLanes V>
RUSHLIGHT_INLINE V square_root(const V& x) {
  return V::square_root(x);
}

/// Clears the sign bit.
template <RealLanes V>
RUSHLIGHT_INLINE V magnitude(const V& x) {
  return V::magnitude(x);
}

/// To the nearest whole number, ties to even.
template <RealLanes V>
RUSHLIGHT_INLINE V round_to_even(const V& x) {
  return V::round_to_even(x);
}

/// If either argument is NaN, the result is either argument.
template <Lanes V>
RUSHLIGHT_INLINE V smaller(const V& a, const std::type_identity_t<V>& b) {
  return V::smaller(a, b);
}
template <Lanes V>
RUSHLIGHT_INLINE V larger(const V& a, const std::type_identity_t<V>& b) {
  return V::larger(a, b);
}

/// The upper half of the full product of two unsigned integers.
template <IntegerLanes V>
RUSHLIGHT_INLINE V multiply_high(const V& a, const std::type_identity_t<V>& b) {
  return V::multiply_high(a, b);
}

/// `table[index]`. The table has static storage, and the index is in range in every lane.
template <Lanes V, std::size_t kSize>
RUSHLIGHT_INLINE V lookup(const Element<V> (&table)[kSize], const Signed<V>& index) {
  return V::lookup(table, kSize, index);
}

/// `compute()` in the lanes of `mask` and `otherwise` in the rest. `compute` runs only if some lane
/// needs it, but then it may run in all of them.
template <Lanes V, std::size_t kCount, class Compute>
RUSHLIGHT_INLINE std::array<V, kCount> where_needed(const Mask<V>& mask, Compute compute,
                                                    const std::array<V, kCount>& otherwise) {
  return V::where_needed(mask, compute, otherwise);
}

/// Replaces `state` by `step(state)` in each lane for as long as the mask `unfinished(state)` holds
/// there. `step` may also run in lanes that have finished; their results are dropped.
template <Lanes V, std::size_t kCount, class Unfinished, class Step>
RUSHLIGHT_INLINE std::array<V, kCount> iterate(const std::array<V, kCount>& state,
                                               Unfinished unfinished, Step step) {
  return V::iterate(state, unfinished, step);
}

/// `where_needed` for a single number.
template <RealLanes V, class Compute>
RUSHLIGHT_INLINE V where_needed(const Mask<V>& mask, Compute compute, const V& otherwise) {
  return where_needed<V, 1>(mask, [&] { return std::array<V, 1>{compute()}; }, {otherwise})[0];
}

template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_nan(const V& x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_infinite(const V& x) {
  return magnitude(x) == std::numeric_limits<Element<V>>::infinity();
}
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> is_finite(const V& x) {
  return magnitude(x) < std::numeric_limits<Element<V>>::infinity();
}

/// Unlike `x < 0`, this tells the two zeros apart.
template <RealLanes V>
RUSHLIGHT_INLINE Mask<V> has_sign_bit(const V& x) {
  return bit_cast<Signed<V>>(x) < Signed<V>(0);
}

/// The sum of `terms[i] * x^((i - kFirst) / kStep)` for every `kStep`th `i` from `kFirst` on.
template <std::size_t kFirst, std::size_t kStep, RealLanes V, std::size_t kCount>
RUSHLIGHT_INLINE V horner(const V& x, const Element<V> (&terms)[kCount]) {
  if constexpr (kFirst + kStep >= kCount) {
    return terms[kFirst];
  } else {
    return multiply_add(horner<kFirst + kStep, kStep>(x, terms), x, terms[kFirst]);
  }
}

/// terms[0] + terms[1] * x + ...
template <RealLanes V, std::size_t kCount>
RUSHLIGHT_INLINE V polynomial(const V& x, const Element<V> (&terms)[kCount]) {
  if constexpr (kCount < 8) {
    return horner<0, 1>(x, terms);
  } else {
    // Two chains halve the latency. The two leading terms, which decide the error, are in neither.
    const V square = x * x;
    const V rest = multiply_add(horner<3, 2>(square, terms), x, horner<2, 2>(square, terms));
    return multiply_add(multiply_add(rest, x, terms[1]), x, terms[0]);
  }
}

}  // namespace rushlight::math
