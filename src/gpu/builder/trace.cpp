#include "gpu/builder/trace.h"

#include <algorithm>

#include "core/fail.h"
#include "gpu/builder/argument.h"

namespace rushlight::gpu {
namespace ir {
namespace {

thread_local Trace* current_trace = nullptr;

}  // namespace

Trace::Trace(const Limits& limits, int group_size, std::span<const std::byte> arguments)
    : limits_(limits), arguments_(arguments) {
  if (current_trace != nullptr) fail("a kernel was launched while another was being traced");
  if (group_size < 1 || group_size > limits.max_group_size) {
    fail("a kernel has groups of {} threads; the device takes 1 to {}", group_size,
         limits.max_group_size);
  }
  program_.group_size = group_size;
  current_trace = this;
}

Trace::~Trace() { current_trace = nullptr; }

Trace& Trace::current() {
  if (current_trace == nullptr) fail("a kernel's value was used outside its trace function");
  return *current_trace;
}

Id Trace::append(const Node& node) {
  const auto id = static_cast<Id>(program_.nodes.size());
  if (is_leaf(node.op)) {
    const auto [known, added] = leaves_.try_emplace({node.op, node.type, node.immediate}, id);
    if (!added) return known->second;
  }
  for (const Id operand : node.operands) check_in_scope(operand);
  program_.nodes.push_back(node);
  block_of_.push_back(is_leaf(node.op) ? Id::None : open_blocks_.back());
  if (node.op == Op::Else || node.op == Op::End) open_blocks_.pop_back();
  if (node.op == Op::If || node.op == Op::Else || node.op == Op::Loop) open_blocks_.push_back(id);
  return id;
}

void Trace::check_in_scope(Id id) const {
  if (std::ranges::count(open_blocks_, block_of_[static_cast<std::size_t>(id)]) == 0) {
    fail("a kernel uses a value outside the branch or loop that computed it; use a Variable");
  }
}

std::int32_t Trace::argument_offset(const void* member) const {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(member) -
                                reinterpret_cast<std::uintptr_t>(arguments_.data());
  if (offset >= arguments_.size()) fail("a kernel calls a copy of an argument; take a reference");
  return static_cast<std::int32_t>(offset);
}

const SharedWords& Trace::exchange() {
  if (!exchange_) exchange_.emplace(program_.group_size);
  return *exchange_;
}

std::optional<std::uint64_t> constant_bits(Id id) {
  const Node& node = Trace::current().program()[id];
  if (id == Id::None || node.op != Op::Constant) return std::nullopt;
  return node.immediate;
}

Id emit(Op op, Type type, const Operands& operands, std::uint64_t immediate) {
  const Node node{op, type, operands, immediate};
  if (!is_leaf(op) && !has_effect(op)) {
    if (const Id simpler = simplify(node); simpler != Id::None) return simpler;
    if (const Id lowered = lower(node); lowered != Id::None) return lowered;
  }
  return Trace::current().append(node);
}

}  // namespace ir

const Limits& device_limits() { return ir::Trace::current().limits(); }

math::Arithmetic device_arithmetic() {
  const Limits& limits = device_limits();
  const bool cuda = limits.dialect == Dialect::Cuda;
  return {.fused = limits.fused_multiply_add, .exact_division = cuda, .subnormals = cuda};
}

Words argument_words(const void* member, int bytes) {
  const std::int32_t offset = ir::Trace::current().argument_offset(member);
  if (bytes == 4) return {U32(ir::emit(ir::Op::Argument, U32::kType, {}, offset))};
  Words words;
  for (int part = 0; part < bytes; part += 8) {
    append_words(words, U64(ir::emit(ir::Op::Argument, U64::kType, {}, offset + part)));
  }
  return words;
}

}  // namespace rushlight::gpu
