#include "gpu/builder/fragment.h"

#include "core/fail.h"

namespace rushlight::gpu {
namespace {

using ir::Id;
using ir::Op;
using ir::Type;

Type choose_type(FragmentKind kind, Type of_float16, Type of_int8) {
  const Limits& limits = device_limits();
  if (!(kind == FragmentKind::Float16 ? limits.float16_fragments : limits.int8_fragments)) {
    fail("a kernel uses cooperative matrices of a kind that the device does not have");
  }
  return kind == FragmentKind::Float16 ? of_float16 : of_int8;
}

Id load(Type type, const SharedWords& memory, U32 index, int pitch) {
  ir::Operands operands = SharedWords::position(index);
  operands[2] = U32(pitch).id();
  return ir::emit(Op::LoadFragment, type, operands, memory.number());
}

}  // namespace

FragmentSums::FragmentSums(FragmentKind kind)
    : type_(choose_type(kind, Type::FloatSums, Type::IntegerSums)),
      variable_(ir::emit(Op::Variable, type_, {ir::constant(type_, 0)})) {}

void FragmentSums::add_product(Id left, Id right) {
  const Id sums = ir::emit(Op::MultiplyFragments, type_, {left, right, variable_});
  ir::emit(Op::Write, Type::Void, {variable_, sums});
}

void FragmentSums::store(const SharedWords& memory, U32 index, int pitch) const {
  ir::Operands operands = SharedWords::position(index);
  operands[2] = U32(pitch).id();
  operands[3] = variable_;
  ir::emit(Op::StoreFragment, Type::Void, operands, memory.number());
}

Id load_left_fragment(FragmentKind kind, const SharedWords& memory, U32 index, int pitch) {
  return load(choose_type(kind, Type::LeftHalves, Type::LeftBytes), memory, index, pitch);
}

Id load_right_fragment(FragmentKind kind, const SharedWords& memory, U32 index, int pitch) {
  return load(choose_type(kind, Type::RightHalves, Type::RightBytes), memory, index, pitch);
}

}  // namespace rushlight::gpu
