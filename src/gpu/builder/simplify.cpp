// Drivers optimise well, so this only removes what general code leaves behind: arithmetic on
// integer constants, and the round trips of numbers through words. Real arithmetic is left alone.

#include <bit>
#include <utility>

#include "gpu/builder/trace.h"

namespace rushlight::gpu::ir {
namespace {

Node node_at(Id id) { return Trace::current().program()[id]; }

std::uint64_t all_ones(Type type) {
  if (type == Type::Bool) return 1;
  return type == Type::Word ? 0xFFFFFFFFULL : ~0ULL;
}

std::int64_t as_signed(std::uint64_t bits, Type type) {
  return type == Type::Word ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
}

/// `type` is that of the operands.
std::optional<std::uint64_t> evaluate(Op op, Type type, std::uint64_t a, std::uint64_t b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Divide: return b == 0 ? 0 : a / b;
    case Op::Remainder: return b == 0 ? 0 : a % b;
    case Op::Negate: return 0 - a;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return ~a;
    case Op::ShiftLeft: return a << (b % 64);
    case Op::ShiftRight: return a >> (b % 64);
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessSigned: return as_signed(a, type) < as_signed(b, type);
    case Op::Convert: return a;
    case Op::ConvertSigned: return as_signed(a, type);
    default: return std::nullopt;
  }
}

Id with_constant_right(Op op, Type type, Id left, std::uint64_t right) {
  const bool zero = right == 0;
  switch (op) {
    case Op::Add:
    case Op::Subtract:
    case Op::Xor:
    case Op::ShiftLeft:
    case Op::ShiftRight:
    case Op::ShiftRightSigned: return zero ? left : Id::None;
    case Op::Or:
      if (right == all_ones(type)) return constant(type, right);
      return zero ? left : Id::None;
    case Op::And:
      if (right == all_ones(type)) return left;
      return zero ? constant(type, 0) : Id::None;
    case Op::Less: return zero ? constant(Type::Bool, 0) : Id::None;
    case Op::Multiply:
      if (zero) return constant(type, 0);
      break;
    default: break;
  }
  if (!std::has_single_bit(right)) return Id::None;
  const Id shift = constant(type, std::countr_zero(right));
  if (op == Op::Multiply) return emit(Op::ShiftLeft, type, {left, shift});
  if (op == Op::Divide) return emit(Op::ShiftRight, type, {left, shift});
  if (op == Op::Remainder) return emit(Op::And, type, {left, constant(type, right - 1)});
  return Id::None;
}

bool commutes(Op op) {
  return op == Op::Add || op == Op::Multiply || op == Op::And || op == Op::Or || op == Op::Xor;
}

Id simplify_arithmetic(const Node& node) {
  Id left = node.operands[0];
  Id right = node.operands[1];
  const Type type = node_at(left).type;
  if (is_real(node.type) || (!is_integer(type) && type != Type::Bool)) return Id::None;
  if (commutes(node.op) && constant_bits(left)) std::swap(left, right);

  const auto a = constant_bits(left);
  const auto b = constant_bits(right);
  if (a && (b || right == Id::None)) {
    const auto result = evaluate(node.op, type, *a, b.value_or(0));
    return result ? constant(node.type, *result & all_ones(node.type)) : Id::None;
  }
  return b ? with_constant_right(node.op, type, left, *b) : Id::None;
}

Id simplify_bit_cast(const Node& node) {
  const Node source = node_at(node.operands[0]);
  if (source.type == node.type) return node.operands[0];
  if (source.op == Op::Constant) return constant(node.type, source.immediate);
  return source.op == Op::BitCast ? source.operands[0] : Id::None;
}

Id simplify_extract(const Node& node) {
  const Node whole = node_at(node.operands[0]);
  if (whole.op == Op::Compose) return whole.operands[node.immediate];
  if (whole.op != Op::Constant) return Id::None;
  return constant(Type::Word, (whole.immediate >> (32 * node.immediate)) & all_ones(Type::Word));
}

Id simplify_compose(const Node& node) {
  if (node.type != Type::Long) return Id::None;
  const Node low = node_at(node.operands[0]);
  const Node high = node_at(node.operands[1]);
  if (low.op != high.op) return Id::None;
  if (low.op == Op::Constant) return constant(Type::Long, low.immediate | high.immediate << 32U);
  const bool halves = low.op == Op::Extract && low.immediate == 0 && high.immediate == 1 &&
                      low.operands == high.operands && node_at(low.operands[0]).type == Type::Long;
  return halves ? low.operands[0] : Id::None;
}

Id simplify_select(const Node& node) {
  const auto [condition, if_true, if_false, unused] = node.operands;
  if (const auto truth = constant_bits(condition)) return *truth != 0 ? if_true : if_false;
  return if_true == if_false ? if_true : Id::None;
}

}  // namespace

Id simplify(const Node& node) {
  switch (node.op) {
    case Op::BitCast: return simplify_bit_cast(node);
    case Op::Extract: return simplify_extract(node);
    case Op::Compose: return simplify_compose(node);
    case Op::Select: return simplify_select(node);
    case Op::Convert:
    case Op::ConvertSigned:
      if (node_at(node.operands[0]).type == node.type) return node.operands[0];
      [[fallthrough]];
    default: return simplify_arithmetic(node);
  }
}

}  // namespace rushlight::gpu::ir
