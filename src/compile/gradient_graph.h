#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "autograd/graph.h"
#include "rushlight/tracing.h"

namespace rushlight::tracing {

bool has_hooks(autograd::GraphNode& node);

/// The part of the autograd graph that a traced function made, without its tensors. A replay
/// leaves one node in its place. When a backward pass reaches that, it makes the graph again
/// around the tensors of that replay and runs it, as a function that is compiled in turn.
class GradientGraph : public std::enable_shared_from_this<GradientGraph> {
 public:
  struct Boundary {
    /// Nodes from this number on were made by the function.
    std::uint64_t first_node;
    /// The input whose edge this is, if any.
    FunctionRef<std::optional<std::size_t>(const autograd::Edge&)> input_of;
    /// Is given each tensor that a node has saved, and numbers them from zero.
    FunctionRef<std::size_t(const Tensor&)> save;
  };

  /// Throws an `Obstacle` if the graph cannot be made again.
  GradientGraph(const std::vector<autograd::Edge>& results, const Boundary& boundary);

  /// Those that it leads to, in the order of a replay's edges.
  const std::vector<std::size_t>& inputs() const { return inputs_; }

  /// The node of one replay, which has yet to get an output for each result.
  std::shared_ptr<autograd::GraphNode> record(std::vector<autograd::Edge> inputs,
                                              std::vector<Tensor> saved);

 private:
  class Copier;
  class ReplayNode;
  class BackwardCall;

  /// An edge: to nothing, to an output of one of `nodes_`, or to one of `inputs_`.
  struct Link {
    enum class Target : std::uint8_t { None, Node, Input };
    Target target = Target::None;
    std::size_t index = 0;
    std::uint32_t output = 0;
  };

  struct Node {
    struct Saved {
      /// None if it is undefined.
      std::optional<std::size_t> tensor;
      Link edge;
    };

    std::shared_ptr<autograd::GraphNode> hollow;
    std::vector<Link> edges;
    std::vector<Saved> saved;
  };

  /// Makes the graph again, and gives the edges of its results.
  std::vector<autograd::Edge> rebuild(const std::vector<autograd::Edge>& inputs, TensorList saved,
                                      const std::vector<bool>& overwritten,
                                      const std::vector<bool>& released) const;
  /// The nodes that a pass from these results to these inputs runs.
  std::vector<bool> nodes_between(const std::vector<bool>& results,
                                  const std::vector<bool>& inputs) const;

  /// Each comes after those that it leads to.
  std::vector<Node> nodes_;
  std::vector<Link> results_;
  std::vector<std::size_t> inputs_;
  /// A user's derivative may depend on anything, so it is called in every pass.
  bool has_custom_function_ = false;
  detail::TraceCache backward_passes_;
};

}  // namespace rushlight::tracing
