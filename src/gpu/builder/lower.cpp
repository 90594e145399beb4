// Operations that a device lacks, written in the builder's own terms.
//
// Without int64 a `Long` is only a pair of words to move, select and reinterpret; all arithmetic on
// it is rewritten here.

#include <cstdint>

#include "gpu/builder/control.h"
#include "gpu/builder/trace.h"
#include "math/floats.h"
#include "math/half.h"

namespace rushlight::gpu::ir {
namespace {

U32 one_if(Condition condition) { return select(condition, U32(1), 0); }
U32 shift_signed(U32 word, U32 count) {
  return U32::from_bits(I32::from_bits(word) >> I32::from_bits(count));
}
Condition is_negative(U64 x) { return I32::from_bits(high_word(x)) < 0; }

U64 add(U64 a, U64 b) {
  const U32 low = low_word(a) + low_word(b);
  return join_words(low, high_word(a) + high_word(b) + one_if(low < low_word(b)));
}

U64 subtract(U64 a, U64 b) {
  const U32 borrow = one_if(low_word(a) < low_word(b));
  return join_words(low_word(a) - low_word(b), high_word(a) - high_word(b) - borrow);
}

U64 multiply(U64 a, U64 b) {
  const U32 crossed = low_word(a) * high_word(b) + high_word(a) * low_word(b);
  return join_words(low_word(a) * low_word(b), multiply_high(low_word(a), low_word(b)) + crossed);
}

U64 upper_product(U64 a, U64 b) {
  const auto product = [](U32 x, U32 y) { return cast<std::uint64_t>(x) * cast<std::uint64_t>(y); };
  const U64 first = product(high_word(a), low_word(b)) + (product(low_word(a), low_word(b)) >> 32);
  const U64 second = product(low_word(a), high_word(b)) + (first & 0xFFFFFFFFU);
  return product(high_word(a), high_word(b)) + (first >> 32) + (second >> 32);
}

/// A bit at a time, so it counts as 64 iterations towards `kMaxIterationsPerThread`.
U64 divide(U64 dividend, U64 divisor) {
  Variable<U64> bits(dividend);  // The dividend leaves at the top as the quotient comes in below.
  Variable<U64> rest;
  loop(64, [&](U32 /*step*/) {
    const U64 shifted = rest << 1 | bits >> 63;
    const Condition fits = is_negative(rest) | (shifted >= divisor);
    rest = select(fits, shifted - divisor, shifted);
    bits = bits << 1 | cast<std::uint64_t>(one_if(fits));
  });
  return bits;
}

// The bits that cross between the words move in two steps, since a shift by 32 is undefined.
U64 shift_left(U64 x, U32 count) {
  const U32 step = count & 31;
  const U32 low = low_word(x) << step;
  const U32 high = high_word(x) << step | (low_word(x) >> 1) >> (31 - step);
  return join_words(select(count < 32, low, 0), select(count < 32, high, low));
}

U64 shift_right(U64 x, U32 count, bool is_signed) {
  const U32 step = count & 31;
  const U32 low = low_word(x) >> step | (high_word(x) << 1) << (31 - step);
  const U32 high = is_signed ? shift_signed(high_word(x), step) : high_word(x) >> step;
  const U32 fill = is_signed ? shift_signed(high_word(x), 31) : 0;
  return join_words(select(count < 32, low, high), select(count < 32, high, fill));
}

U64 word_by_word(Op op, U64 a, U64 b) {
  const auto apply = [&](U32 x, U32 y) { return U32(emit(op, Type::Word, {x.id(), y.id()})); };
  return join_words(apply(low_word(a), low_word(b)), apply(high_word(a), high_word(b)));
}

Condition less(Op op, U64 a, U64 b) {
  return Condition::apply(op, high_word(a), high_word(b)) |
         ((high_word(a) == high_word(b)) & (low_word(a) < low_word(b)));
}

/// Rounds once: the bits that do not fit a word leave a trace in its lowest one.
F32 to_float(U64 x) {
  const U32 excess = 32 - leading_zeros(high_word(x));
  const U64 top = x >> cast<std::uint64_t>(excess);
  const U32 sticky = one_if((top << cast<std::uint64_t>(excess)) != x);
  return cast<float>(low_word(top) | sticky) * F32::from_bits((excess + 127) << 23);
}

F64 to_double(U64 x) { return cast<double>(high_word(x)) * 0x1p32 + cast<double>(low_word(x)); }

template <class T>
Id to_real(Value<T> (*from_unsigned)(U64), U64 x, bool is_signed) {
  const Condition negative = is_signed & is_negative(x);
  const Value<T> size = from_unsigned(select(negative, -x, x));
  return select(negative, -size, size).id();
}

template <class T>
Id from_real(Value<T> x) {
  const U32 high = cast<std::uint32_t>(magnitude(x) * T(0x1p-32));
  const U32 low = cast<std::uint32_t>(magnitude(x) - cast<T>(high) * T(0x1p32));
  const U64 size = join_words(low, high);
  return select(x < 0, -size, size).id();
}

Id lower_conversion(Id source, Type from, Type to, bool is_signed) {
  if (to == Type::Word) return low_word(U64(source)).id();
  if (to == Type::Float) return to_real(to_float, U64(source), is_signed);
  if (to == Type::Double) return to_real(to_double, U64(source), is_signed);
  if (from == Type::Float) return from_real(F32(source));
  if (from == Type::Double) return from_real(F64(source));
  return join_words(U32(source), is_signed ? shift_signed(U32(source), 31) : 0).id();
}

/// From 2^52 on every number is whole, so the sum does the rounding.
F64 round_by_adding(F64 x) {
  const F64 size = magnitude(x);
  return math::flip_sign(select(size < 0x1p52, size + 0x1p52 - 0x1p52, size), x);
}

Id lower_to_pairs(Op op, U64 a, U64 b) {
  switch (op) {
    case Op::Add: return add(a, b).id();
    case Op::Subtract: return subtract(a, b).id();
    case Op::Negate: return subtract(0, a).id();
    case Op::Multiply: return multiply(a, b).id();
    case Op::Divide: return divide(a, b).id();
    case Op::Remainder: return (a - divide(a, b) * b).id();
    case Op::And:
    case Op::Or:
    case Op::Xor: return word_by_word(op, a, b).id();
    case Op::Not: return join_words(~low_word(a), ~high_word(a)).id();
    case Op::ShiftLeft: return shift_left(a, low_word(b)).id();
    case Op::ShiftRight: return shift_right(a, low_word(b), false).id();
    case Op::ShiftRightSigned: return shift_right(a, low_word(b), true).id();
    case Op::Less:
    case Op::LessSigned: return less(op, a, b).id();
    default: return Id::None;
  }
}

}  // namespace

Id lower(const Node& node) {
  const auto [a, b, c, unused] = node.operands;
  const Limits& limits = device_limits();
  const Type from = Trace::current().program()[a].type;

  if (node.op == Op::MultiplyAdd && !limits.fused_multiply_add) {
    return emit(Op::Add, node.type, {emit(Op::Multiply, node.type, {a, b}), c});
  }
  // lavapipe 22.3 takes 1.5 to 1 in float64, and leaves numbers beyond 2^24 as they are.
  if (node.op == Op::RoundToEven && from == Type::Double && limits.dialect != Dialect::Cuda) {
    return round_by_adding(F64(a)).id();
  }
  if (!limits.float16_conversion) {
    if (node.op == Op::FromFloat16) return math::from_float16<F32>(U32(a)).id();
    if (node.op == Op::ToFloat16) return math::to_float16(F32(a)).id();
  }
  if (node.op == Op::MultiplyHigh && from == Type::Long) return upper_product(U64(a), U64(b)).id();

  if (limits.int64 || (from != Type::Long && node.type != Type::Long)) return Id::None;
  if (node.op == Op::Convert || node.op == Op::ConvertSigned) {
    return lower_conversion(a, from, node.type, node.op == Op::ConvertSigned);
  }
  return lower_to_pairs(node.op, U64(a), U64(b));
}

}  // namespace rushlight::gpu::ir
