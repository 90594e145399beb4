#include "gpu/builder/warp_matrix.h"

#include "core/fail.h"

namespace rushlight::gpu {
namespace {

using ir::Id;
using ir::Op;
using ir::Type;

Id emit_if_supported(Op op, Type type, const ir::Operands& operands, std::uint64_t immediate) {
  if (!device_limits().warp_matrices) {
    fail("a kernel uses warp matrices, which the device does not have");
  }
  return ir::emit(op, type, operands, immediate);
}

Id vector_of(std::span<const U32> words) {
  return ir::emit(Op::Compose, Type::Word4,
                  {words[0].id(), words[1].id(), words[2].id(), words[3].id()});
}

U32 word_of(Id vector, int position) {
  return U32(ir::emit(Op::Extract, Type::Word, {vector}, position));
}

}  // namespace

U32 pack_halves(HalfKind kind, F32 first, F32 second) {
  return U32(emit_if_supported(Op::PackHalves, Type::Word, {first.id(), second.id()},
                               static_cast<int>(kind)));
}

std::array<F32, 4> add_warp_product(HalfKind kind, std::span<const U32> left,
                                    std::span<const U32> right, const std::array<F32, 4>& sums) {
  const Id product = emit_if_supported(
      Op::MultiplyWarpMatrices, Type::Word4,
      {vector_of(left), right[0].id(), right[1].id(), vector_of(to_words<F32>(sums))},
      static_cast<int>(kind));
  std::array<F32, 4> result;
  for (int i = 0; i < 4; ++i) result[i] = F32::from_bits(word_of(product, i));
  return result;
}

Words load_warp_squares(const SharedWords& memory, U32 index, bool transposed) {
  ir::Operands operands = SharedWords::position(index);
  operands[2] = Condition(transposed).id();
  const Id squares =
      emit_if_supported(Op::LoadWarpMatrices, Type::Word4, operands, memory.number());
  return {word_of(squares, 0), word_of(squares, 1), word_of(squares, 2), word_of(squares, 3)};
}

void start_copy(const SharedWords& memory, U32 index, U64 address) {
  ir::Operands operands = SharedWords::position(index);
  operands[2] = address.id();
  emit_if_supported(Op::StoreShared, Type::Void, operands, memory.number());
}

void finish_copies() { emit_if_supported(Op::Barrier, Type::Void, {}, 1); }

}  // namespace rushlight::gpu
