#pragma once

// The numbers of a kernel. Computing with them records what each thread will do.

#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/builder/ir.h"
#include "gpu/runtime.h"
#include "rushlight/lanes.h"

namespace rushlight::gpu {

using math::Complex;
using math::larger;
using math::magnitude;
using math::multiply_add;
using math::multiply_high;
using math::select;
using math::smaller;

/// Those of the device that the kernel is being traced for.
const Limits& device_limits();
math::Arithmetic device_arithmetic();

/// A truth value in each thread. Both sides of `&` and `|` are always evaluated.
class Condition {
 public:
  static constexpr ir::Type kType = ir::Type::Bool;

  Condition() : Condition(false) {}
  Condition(bool truth) : id_(ir::constant(kType, truth ? 1 : 0)) {}
  explicit Condition(ir::Id id) : id_(id) {}
  ir::Id id() const { return id_; }

  friend Condition operator&(Condition a, Condition b) { return apply(ir::Op::And, a, b); }
  friend Condition operator|(Condition a, Condition b) { return apply(ir::Op::Or, a, b); }
  friend Condition operator^(Condition a, Condition b) { return apply(ir::Op::Xor, a, b); }
  friend Condition operator!(Condition a) { return apply(ir::Op::Not, a); }

  template <class... Operand>
  static Condition apply(ir::Op op, const Operand&... operands) {
    return Condition(ir::emit(op, kType, {operands.id()...}));
  }

 private:
  ir::Id id_;
};

/// A `T` in each thread: float, double, or an integer of 32 or 64 bits. It models `math::Lanes`.
///
/// A value never changes; assigning to one only renames it while tracing. It is valid until the end
/// of the branch or loop body that computed it. `Variable` carries a number out of those.
template <class T>
class Value {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) >= 4);
  static constexpr bool kReal = std::is_floating_point_v<T>;
  static constexpr bool kSigned = !kReal && std::is_signed_v<T>;
  using Op = ir::Op;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

 public:
  using Element = T;
  using Mask = Condition;
  template <class U>
  using With = Value<U>;
  static constexpr ir::Type kType = kReal ? (sizeof(T) == 4 ? ir::Type::Float : ir::Type::Double)
                                          : (sizeof(T) == 4 ? ir::Type::Word : ir::Type::Long);

  Value() : Value(T(0)) {}
  Value(T number) : id_(ir::constant(kType, std::bit_cast<Bits>(number))) {}
  explicit Value(ir::Id id) : id_(id) {}
  ir::Id id() const { return id_; }

  friend Value operator+(Value a, Value b) { return apply(Op::Add, a, b); }
  friend Value operator-(Value a, Value b) { return apply(Op::Subtract, a, b); }
  friend Value operator*(Value a, Value b) { return apply(Op::Multiply, a, b); }
  friend Value operator-(Value a) { return apply(Op::Negate, a); }

  /// Integers divide as in C++, except that a zero divisor or an overflow gives any value and no
  /// trap. That is slow unless the divisor is a constant: see `Divisor`.
  friend Value operator/(Value a, Value b) {
    if constexpr (kSigned) {
      return negate_if((a ^ b) < 0, apply(Op::Divide, negate_if(a < 0, a), negate_if(b < 0, b)));
    } else {
      return apply(Op::Divide, a, b);
    }
  }
  friend Value operator%(Value a, Value b) {
    static_assert(!kReal);
    return kSigned ? a - a / b * b : apply(Op::Remainder, a, b);
  }

  friend Value operator&(Value a, Value b) { return bitwise(Op::And, a, b); }
  friend Value operator|(Value a, Value b) { return bitwise(Op::Or, a, b); }
  friend Value operator^(Value a, Value b) { return bitwise(Op::Xor, a, b); }
  friend Value operator~(Value a) { return bitwise(Op::Not, a); }
  friend Value operator<<(Value a, Value count) { return bitwise(Op::ShiftLeft, a, count); }
  friend Value operator>>(Value a, Value count) {
    return bitwise(kSigned ? Op::ShiftRightSigned : Op::ShiftRight, a, count);
  }

  friend Condition operator==(Value a, Value b) { return Condition::apply(Op::Equal, a, b); }
  friend Condition operator!=(Value a, Value b) { return Condition::apply(Op::NotEqual, a, b); }
  friend Condition operator<(Value a, Value b) {
    return Condition::apply(kSigned ? Op::LessSigned : Op::Less, a, b);
  }
  friend Condition operator<=(Value a, Value b) {
    return kReal ? Condition::apply(Op::LessEqual, a, b) : !(b < a);
  }
  friend Condition operator>(Value a, Value b) { return b < a; }
  friend Condition operator>=(Value a, Value b) { return b <= a; }

  /// Within 2.5 ULP for a normal number, and quicker than a root and a division.
  static Value reciprocal_square_root(Value x) { return apply(Op::ReciprocalSquareRoot, x); }

  // The rest is what the functions of rushlight/lanes.h call.

  static math::Arithmetic arithmetic() { return device_arithmetic(); }
  static Value select(Condition mask, Value a, Value b) { return apply(Op::Select, mask, a, b); }
  static Value multiply_add(Value a, Value b, Value c) { return apply(Op::MultiplyAdd, a, b, c); }
  static Value multiply_high(Value a, Value b) { return apply(Op::MultiplyHigh, a, b); }
  static Value square_root(Value x) { return apply(Op::SquareRoot, x); }
  static Value magnitude(Value x) { return apply(Op::Magnitude, x); }
  static Value round_to_even(Value x) { return apply(Op::RoundToEven, x); }
  static Value smaller(Value a, Value b) {
    return kReal ? apply(Op::Smaller, a, b) : select(b < a, b, a);
  }
  static Value larger(Value a, Value b) {
    return kReal ? apply(Op::Larger, a, b) : select(a < b, b, a);
  }

  template <class From>
  static Value from_bits(Value<From> x) {
    static_assert(sizeof(From) == sizeof(T));
    return apply(Op::BitCast, x);
  }
  template <class From>
  static Value from_value(Value<From> x) {
    constexpr bool kAsSigned = std::is_integral_v<From> ? std::is_signed_v<From> : kSigned;
    return apply(kAsSigned ? Op::ConvertSigned : Op::Convert, x);
  }

  // These three are defined in memory.h and control.h.
  template <class Index>
  static Value lookup(const T* table, std::size_t size, const Index& index);
  template <class Compute, std::size_t kCount>
  static std::array<Value, kCount> where_needed(Condition mask, Compute compute,
                                                const std::array<Value, kCount>& otherwise);
  template <std::size_t kCount, class Unfinished, class Step>
  static std::array<Value, kCount> iterate(const std::array<Value, kCount>& state,
                                           Unfinished unfinished, Step step);

 private:
  template <class... Operand>
  static Value apply(Op op, const Operand&... operands) {
    return Value(ir::emit(op, kType, {operands.id()...}));
  }
  template <class... Operand>
  static Value bitwise(Op op, const Operand&... operands) {
    static_assert(!kReal);
    return apply(op, operands...);
  }
  static Value negate_if(Condition mask, Value x) { return select(mask, -x, x); }

  ir::Id id_;
};

using U32 = Value<std::uint32_t>;
using I32 = Value<std::int32_t>;
using U64 = Value<std::uint64_t>;
using I64 = Value<std::int64_t>;
using F32 = Value<float>;
using F64 = Value<double>;

/// As `static_cast`, between any two types. A real number out of an integer's range gives any
/// value.
template <class To, class From>
Value<To> cast(Value<From> x) {
  return Value<To>::from_value(x);
}

inline U32 low_word(U64 x) { return U32(ir::emit(ir::Op::Extract, U32::kType, {x.id()}, 0)); }
inline U32 high_word(U64 x) { return U32(ir::emit(ir::Op::Extract, U32::kType, {x.id()}, 1)); }
inline U64 join_words(U32 low, U32 high) {
  return U64(ir::emit(ir::Op::Compose, U64::kType, {low.id(), high.id()}));
}

/// The float16 is in the lower half of the word, with zeros above.
inline F32 from_float16(U32 bits) {
  return F32(ir::emit(ir::Op::FromFloat16, F32::kType, {bits.id()}));
}
inline U32 to_float16(F32 x) { return U32(ir::emit(ir::Op::ToFloat16, U32::kType, {x.id()})); }

/// 2^x by the device's own instruction, within 3 + 2 |x| ULP. A subnormal result may be zero.
inline F32 fast_exp2(F32 x) { return F32(ir::emit(ir::Op::PowerOfTwo, F32::kType, {x.id()})); }

/// From 0 to 32.
inline U32 leading_zeros(U32 x) {
  return U32(ir::emit(ir::Op::LeadingZeros, U32::kType, {x.id()}));
}

inline U32 count_ones(U32 x) { return U32(ir::emit(ir::Op::CountOnes, U32::kType, {x.id()})); }

namespace detail {

template <class T>
struct TracedFor {
  using Type = std::conditional_t<(sizeof(T) < 4), U32, Value<T>>;
};
template <class T>
struct TracedFor<std::complex<T>> {
  using Type = Complex<Value<T>>;
};

}  // namespace detail

/// What a kernel holds a `T` in: `Value<T>`, `Complex<Value<R>>` for a `std::complex<R>`, and `U32`
/// for `uint8_t` and `uint16_t`.
template <class T>
using Traced = typename detail::TracedFor<std::remove_const_t<T>>::Type;

}  // namespace rushlight::gpu
