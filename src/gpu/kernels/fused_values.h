#pragma once

// Traces the nodes and stores of a fused kernel at one run of points.

#include <map>
#include <span>
#include <vector>

#include "gpu/kernels/fused_program.h"

namespace rushlight::gpu {

/// Where a run lies. One beyond the end is moved back into range for loading, so that no branch
/// separates a thread's loads, and only its stores are skipped.
struct FusedSite {
  /// The run whose first element is at `place`, and which is whole.
  FusedSite(const FusedLayout& layout, Coordinates place, Condition is_wanted);

  /// The same, this many elements further along. That costs an aligned access no instruction.
  FusedSite moved(const FusedLayout& layout, std::uint32_t distance) const;

  /// The first element is `ahead` further along than `base`.
  Coordinates base;
  std::uint32_t ahead = 0;
  std::vector<Coordinates> elements;
  Condition wanted;
  /// For ragged runs: how many points remain from the first element on.
  U32 room;
  /// For dense operands the number of the point, and for transposed ones its cell.
  U32 number;
  U32 cell;
};

ElementPointer element_at(const FusedProgram& program, const FusedArguments& arguments,
                          std::size_t operand, const Coordinates& place);

class FusedValues {
 public:
  using NodeId = FusedGraph::NodeId;
  /// The shared memory of each transposed operand.
  using Staged = std::map<std::size_t, SharedWords>;

  /// If there is a `row`, it has the nodes that are per row.
  FusedValues(const FusedProgram& program, const FusedArguments& arguments, FusedSite site,
              FusedValues* row = nullptr, const Staged* staged = nullptr);

  const FusedSite& site() const { return site_; }

  /// Traces the node here and now, with all that it needs, unless that has been done.
  void evaluate(NodeId node);
  /// Gives a reduction's node the result for each row of the run.
  void set(NodeId node, std::span<const Number> results);
  /// Of a node that has been evaluated.
  const Number& number(NodeId node, int element) { return datum(node, element).number; }
  void store(const FusedGraph::Store& store);

 private:
  /// An element in both of its forms. The printer drops the one that nothing uses.
  struct Datum {
    Words bits;
    Number number;
  };
  /// One for each element of the run, or one for all.
  using Data = std::vector<Datum>;

  static Datum rounded(ScalarType dtype, const Number& number);
  static Datum rounded_to_bfloat16(F32 x);

  FusedValues& owner(NodeId node);
  Data& data(NodeId node) { return owner(node).data_[node]; }
  const Datum& datum(NodeId node, int element);

  Data compute(const FusedGraph::Node& node);
  Data apply(const FusedGraph::Node& node);
  std::vector<Words> load(std::size_t operand) const;
  std::vector<Words> positions(std::size_t operand) const;
  ElementPointer run_start(std::size_t operand) const;

  const FusedProgram& program_;
  const FusedArguments& arguments_;
  FusedSite site_;
  FusedValues* row_;
  const Staged* staged_;
  std::vector<Data> data_;
};

/// Evaluates the stores' nodes in all runs, and only then stores any.
void store_all(std::span<FusedValues> runs, std::span<const FusedGraph::Store> stores);

}  // namespace rushlight::gpu
