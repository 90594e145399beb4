#include "compile/gradient_graph.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "autograd/custom.h"
#include "compile/obstacle.h"
#include "core/tensors.h"

namespace rushlight::tracing {
namespace {

using autograd::Edge;
using autograd::GraphNode;
using autograd::SavedTensor;

std::shared_ptr<GraphNode> copy_of(GraphNode& node, std::vector<Edge> edges,
                                   GraphNode::Resave resave) {
  std::shared_ptr<GraphNode> copy = node.copy(std::move(edges), resave);
  if (copy == nullptr) throw Obstacle{"has a gradient that cannot be made again"};
  for (const GraphNode::Output& output : node.outputs())
    copy->add_output(output.sizes, output.dtype, output.device, output.layout);
  return copy;
}

}  // namespace

bool has_hooks(GraphNode& node) {
  return !node.hooks(false).empty() || !node.hooks(true).empty() ||
         std::ranges::any_of(node.outputs(), [](const GraphNode::Output& output) {
           return !output.hooks.empty() || !output.hooks_after_collection.empty();
         });
}

/// Fills a graph with hollow copies of the nodes that some edges lead to.
class GradientGraph::Copier {
 public:
  Copier(GradientGraph& graph, const Boundary& boundary) : graph_(graph), boundary_(boundary) {}

  void copy(const std::vector<Edge>& results) {
    for (const Edge& edge : results) reach(edge);
    while (!unexplored_.empty()) {
      GraphNode& node = *unexplored_.back();
      unexplored_.pop_back();
      explore(node);
    }
    for (const auto& [number, node] : nodes_) positions_.emplace(node, positions_.size());
    for (const auto& [number, node] : nodes_) graph_.nodes_.push_back(hollow_copy(*node));
    for (const Edge& edge : results) graph_.results_.push_back(link(edge));
  }

 private:
  void reach(const Edge& edge) {
    if (edge.function == nullptr || boundary_.input_of(edge)) return;
    GraphNode& node = node_of(edge);
    if (node.sequence_number() < boundary_.first_node) {
      throw Obstacle{"has a gradient that leads past its inputs"};
    }
    // No one can see the gradient of a leaf that the function made and did not give out.
    if (node.next_edges().empty()) return;
    if (nodes_.emplace(node.sequence_number(), &node).second) unexplored_.push_back(&node);
  }

  void explore(GraphNode& node) {
    const auto is_retained = [](const GraphNode::Output& output) {
      return !output.collector.get().expired();
    };
    if (has_hooks(node) || std::ranges::any_of(node.outputs(), is_retained)) {
      throw Obstacle{"registers a hook for a gradient, or retains one"};
    }
    graph_.has_custom_function_ |= dynamic_cast<const autograd::CustomNode*>(&node) != nullptr;
    for (const Edge& edge : node.next_edges()) reach(edge);
    copy_of(node, {}, [&](const SavedTensor& saved) {
      if (saved.is_packed()) throw Obstacle{"uses a checkpoint, or hooks for saved tensors"};
      reach(saved.edge());
      return SavedTensor();
    });
  }

  Link link(const Edge& edge) {
    if (edge.function == nullptr) return {};
    if (const auto inner = positions_.find(&node_of(edge));
        inner != positions_.end() && !boundary_.input_of(edge)) {
      return {Link::Target::Node, inner->second, edge.input_nr};
    }
    const std::optional<std::size_t> input = boundary_.input_of(edge);
    if (!input) return {};
    const auto [entry, is_new] = inputs_.try_emplace(*input, inputs_.size());
    if (is_new) graph_.inputs_.push_back(*input);
    return {Link::Target::Input, entry->second};
  }

  Node hollow_copy(GraphNode& node) {
    Node copy;
    for (const Edge& edge : node.next_edges()) copy.edges.push_back(link(edge));
    copy.hollow = copy_of(node, {}, [&](const SavedTensor& saved) {
      const bool is_defined = saved.values().defined();
      copy.saved.push_back(
          {is_defined ? std::optional(boundary_.save(saved.values())) : std::nullopt,
           link(saved.edge())});
      return is_defined ? saved.with(nothing_, {}) : SavedTensor();
    });
    return copy;
  }

  GradientGraph& graph_;
  const Boundary& boundary_;
  /// By their sequence numbers.
  std::map<std::uint64_t, GraphNode*> nodes_;
  std::vector<GraphNode*> unexplored_;
  std::unordered_map<const GraphNode*, std::size_t> positions_;
  std::unordered_map<std::size_t, std::size_t> inputs_;
  Tensor nothing_ = allocate_tensor({0}, kFloat, kCPU);
};

GradientGraph::GradientGraph(const std::vector<Edge>& results, const Boundary& boundary) {
  Copier(*this, boundary).copy(results);
}

std::vector<Edge> GradientGraph::rebuild(const std::vector<Edge>& inputs, TensorList saved,
                                         const std::vector<bool>& overwritten,
                                         const std::vector<bool>& released) const {
  std::vector<std::shared_ptr<GraphNode>> made;
  const auto edge_of = [&](const Link& link) {
    if (link.target == Link::Target::None) return Edge();
    return link.target == Link::Target::Input ? inputs[link.index]
                                              : Edge{made[link.index], link.output};
  };
  const auto edges_of = [&](const std::vector<Link>& links) {
    std::vector<Edge> edges(links.size());
    std::ranges::transform(links, edges.begin(), edge_of);
    return edges;
  };
  for (const Node& node : nodes_) {
    std::size_t count = 0;
    made.push_back(copy_of(*node.hollow, edges_of(node.edges), [&](const SavedTensor& hollow) {
      const auto& [tensor, edge] = node.saved[count++];
      return tensor ? hollow.with(saved[*tensor], edge_of(edge), overwritten[*tensor] ? 1 : 0)
                    : SavedTensor();
    }));
    if (released[made.size() - 1]) made.back()->release_saved();
  }
  return edges_of(results_);
}

std::vector<bool> GradientGraph::nodes_between(const std::vector<bool>& results,
                                               const std::vector<bool>& inputs) const {
  std::vector<bool> leads_there(nodes_.size());
  const auto is_needed = [&](const Link& link) {
    return link.target != Link::Target::None &&
           (link.target == Link::Target::Input ? inputs : leads_there)[link.index];
  };
  for (std::size_t i = 0; i < nodes_.size(); ++i)
    leads_there[i] = std::ranges::any_of(nodes_[i].edges, is_needed);

  std::vector<bool> runs(nodes_.size());
  const auto reach = [&](const Link& link) {
    if (link.target == Link::Target::Node) runs[link.index] = leads_there[link.index];
  };
  for (std::size_t i = 0; i < results_.size(); ++i) {
    if (results[i]) reach(results_[i]);
  }
  for (std::size_t i = nodes_.size(); i-- > 0;) {
    if (runs[i]) std::ranges::for_each(nodes_[i].edges, reach);
  }
  return runs;
}

}  // namespace rushlight::tracing
