#include "gpu/builder/group.h"

#include <cstddef>

#include "gpu/builder/trace.h"

namespace rushlight::gpu {
namespace {

using ir::Op;

int group_size() { return ir::Trace::current().program().group_size; }

bool fits_subgroup(int team_size) {
  const Limits& limits = device_limits();
  return limits.subgroup_shuffle && team_size <= limits.subgroup_size &&
         group_size() % limits.subgroup_size == 0;
}

}  // namespace

U32 thread_index() { return U32(ir::emit(Op::ThreadIndex, U32::kType)); }

U32 group_index(int axis) {
  const std::int32_t origin =
      ir::hidden_offset(offsetof(ir::HiddenArguments, origin) + axis * sizeof(std::uint32_t));
  return U32(ir::emit(Op::GroupIndex, U32::kType, {}, axis)) +
         U32(ir::emit(Op::Argument, U32::kType, {}, origin));
}

U32 global_index() { return group_index() * group_size() + thread_index(); }

void barrier() { ir::emit(Op::Barrier, ir::Type::Void); }

void team_barrier(int team_size) {
  if (team_size == 1) return;
  ir::emit(fits_subgroup(team_size) ? Op::SubgroupBarrier : Op::Barrier, ir::Type::Void);
}

U32 shuffle_word(U32 word, U32 member, int team_size) {
  if (team_size == 1) return word;
  const U32 source = (thread_index() & -team_size) | member;
  if (fits_subgroup(team_size)) {
    const U32 lane = source % device_limits().subgroup_size;
    return U32(ir::emit(Op::Shuffle, U32::kType, {word.id(), lane.id()}));
  }
  const SharedWords& exchange = ir::Trace::current().exchange();
  exchange.store(thread_index(), {&word, 1});
  barrier();
  const U32 received = exchange.load(source, 1)[0];
  barrier();
  return received;
}

}  // namespace rushlight::gpu
