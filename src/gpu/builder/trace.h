#pragma once

// The builder's insides: the state of a kernel being traced, and the steps from there to its
// source.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "gpu/builder/ir.h"
#include "gpu/builder/memory.h"
#include "gpu/runtime.h"

namespace rushlight::gpu::ir {

/// Words that every launch adds to a kernel's own arguments, as if they came just before those.
struct HiddenArguments {
  /// The first group of this launch, where a grid takes several.
  Grid origin = {};
  /// A zero that the driver's compiler cannot see through.
  std::uint32_t zero = 0;
};

constexpr std::int32_t hidden_offset(std::size_t member_offset) {
  return static_cast<std::int32_t>(member_offset) - std::int32_t{sizeof(HiddenArguments)};
}

/// While it lives, the builder records into it in this thread.
class Trace {
 public:
  /// `arguments` is the object whose members the kernel will call.
  Trace(const Limits& limits, int group_size, std::span<const std::byte> arguments);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  static Trace& current();

  const Limits& limits() const { return limits_; }
  Program& program() { return program_; }

  /// Records the node as it is.
  Id append(const Node& node);
  std::int32_t argument_offset(const void* member) const;
  /// A word for each thread, for shuffles that no subgroup covers.
  const SharedWords& exchange();

 private:
  void check_in_scope(Id id) const;

  const Limits& limits_;
  std::span<const std::byte> arguments_;
  Program program_;
  std::map<std::tuple<Op, Type, std::uint64_t>, Id> leaves_;
  /// For each node, the node that opened its block.
  std::vector<Id> block_of_ = {Id::None};
  std::vector<Id> open_blocks_ = {Id::None};
  std::optional<SharedWords> exchange_;
};

/// The bits of a node, if it is a constant.
std::optional<std::uint64_t> constant_bits(Id id);

/// An equal but simpler computation, or `Id::None`.
Id simplify(const Node& node);
/// The same in operations that the device has, or `Id::None` if it has this one.
Id lower(const Node& node);

struct GeneratedKernel {
  KernelSource source;
  /// Where each word of the kernel's argument block comes from: a byte offset in its `Arguments`,
  /// or a `hidden_offset`.
  std::vector<std::int32_t> argument_offsets;
};

/// Leaves out all that has no effect.
GeneratedKernel print(const Program& program, const Limits& limits);

}  // namespace rushlight::gpu::ir
