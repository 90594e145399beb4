#pragma once

// What tracing a kernel records: a list of operations in the order in which a thread runs them.
//
// Integers have no sign here; the operations that care come in two forms. Memory, arguments and
// tables hold integers only, so the printer needs no case for each type that is kept in them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace rushlight::gpu::ir {

// clang-format off
/// `Word` and `Long` are the integers of 32 and 64 bits. An address is a `Long`.
enum class Type : std::uint8_t {
  Void, Bool, Word, Long, Float, Double, Word2, Word4,
  // Cooperative matrices, whose only constant is zero.
  LeftHalves, RightHalves, FloatSums, LeftBytes, RightBytes, IntegerSums,
};

enum class Op : std::uint8_t {
  // Valid anywhere in the kernel. The immediate is the bits, the byte offset, nothing and the axis.
  Constant, Argument, ThreadIndex, GroupIndex,

  Add, Subtract, Multiply, Divide, Remainder, Negate, MultiplyHigh,
  And, Or, Xor, Not, ShiftLeft, ShiftRight, ShiftRightSigned, LeadingZeros, CountOnes,
  Equal, NotEqual, Less, LessEqual, LessSigned, Select,
  MultiplyAdd, SquareRoot, ReciprocalSquareRoot, Magnitude, RoundToEven, Smaller, Larger,
  PowerOfTwo,
  FromFloat16, ToFloat16,
  // The second takes the integer on either side as signed.
  Convert, ConvertSigned, BitCast,
  // Between words and a `Long`, `Word2` or `Word4`. The immediate of `Extract` is the position.
  Compose, Extract,
  MultiplyFragments,
  // The immediate is 0 for float16 and 1 for bfloat16.
  PackHalves, MultiplyWarpMatrices,

  // The immediate numbers the table or the shared array.
  Lookup, LoadShared, LoadFragment, LoadWarpMatrices,
  // The immediate is the size in bytes.
  Load,
  Variable, Read,

  // All from here on are kept even if nothing uses them.
  Write, StoreShared, AddShared, StoreFragment, Store, AtomicAnd, AtomicOr, AtomicAdd,
  Shuffle, SubgroupBarrier, Barrier,
  If, Else, Loop, Break, End, Return,
};
// clang-format on

constexpr bool is_leaf(Op op) { return op <= Op::GroupIndex; }
constexpr bool has_effect(Op op) { return op >= Op::Write; }
constexpr bool is_real(Type type) { return type == Type::Float || type == Type::Double; }
constexpr bool is_fragment(Type type) { return type >= Type::LeftHalves; }
constexpr bool is_integer(Type type) { return type == Type::Word || type == Type::Long; }

/// A node's position in its program. Position zero holds nothing.
enum class Id : std::uint32_t { None };
using Operands = std::array<Id, 4>;

struct Node {
  Op op = Op::Constant;
  Type type = Type::Void;
  Operands operands = {};
  std::uint64_t immediate = 0;
};

struct Program {
  std::vector<Node> nodes = {Node()};
  std::vector<std::vector<std::uint32_t>> tables;
  /// The words in each shared array.
  std::vector<int> shared_sizes;
  int group_size = 0;

  const Node& operator[](Id id) const { return nodes[static_cast<std::size_t>(id)]; }
};

/// Adds an operation to the kernel that this thread is tracing, after simplifying it and lowering
/// it to what the device has.
Id emit(Op op, Type type, const Operands& operands = {}, std::uint64_t immediate = 0);

inline Id constant(Type type, std::uint64_t bits) { return emit(Op::Constant, type, {}, bits); }

}  // namespace rushlight::gpu::ir
