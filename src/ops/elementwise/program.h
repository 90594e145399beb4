#pragma once

// The record of a user's element-wise function.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/plans/fused.h"
#include "rushlight/traced_lanes.h"

namespace rushlight::ops {

using detail::Term;

/// A function of some arguments in one compute dtype. The loads come first, and their `operand` is
/// an argument's position. Every node leads to a result.
struct Program {
  std::vector<FusedPlan::Node> nodes;
  /// The value. For a function with loops, there follows whether any of them is unfinished.
  std::vector<FusedPlan::NodeId> results;
};

/// Collects the operations on its thread's terms while it lives. Equal operations are one node.
class Recorder {
 public:
  explicit Recorder(int loop_steps);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Throws if the thread has none.
  static Recorder& current();

  Term argument(std::size_t position, ScalarType dtype);
  Term apply(MapFunction function, ScalarType result, ArrayRef<Term> inputs);
  int loop_steps() const { return loop_steps_; }
  void end_loop(const Term& unfinished);

  FusedPlan::NodeId id_of(const Term& term);
  Term term_at(FusedPlan::NodeId id) const;
  const FusedPlan::Node& node_at(FusedPlan::NodeId id) const { return nodes_[id]; }

  Program finish(const Term& value);

 private:
  /// A node's kind, dtype and function, and then its operand, inputs or constant.
  using Key = std::array<std::uint64_t, 6>;

  FusedPlan::NodeId add(const FusedPlan::Node& node);

  Recorder* outer_;
  std::uint64_t serial_;
  int loop_steps_;
  std::vector<FusedPlan::Node> nodes_;
  std::map<Key, FusedPlan::NodeId> known_;
  std::optional<Term> unfinished_;
};

}  // namespace rushlight::ops
