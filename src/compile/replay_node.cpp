// The backward pass through a replay.

#include <algorithm>

#include "autograd/engine.h"
#include "autograd/history.h"
#include "compile/gradient_graph.h"
#include "core/tensors.h"

namespace rushlight::tracing {
namespace {

using autograd::Edge;
using autograd::GraphNode;
using autograd::tensor_list;

/// Stands between a rebuilt graph and an input, so that a pass can stop there.
class Gate final : public GraphNode {
 public:
  using GraphNode::GraphNode;

  std::string name() const override { return "AliasBackward0"; }
  tensor_list apply(tensor_list& gradients, const std::vector<bool>& /*wanted*/,
                    TakeSoFar /*take_so_far*/) override {
    return gradients;
  }
};

/// What decides the work of a pass, beside its tensors.
struct Demand final : detail::Circumstances {
  bool operator==(const Demand& other) const {
    return given == other.given && wanted == other.wanted && overwritten == other.overwritten &&
           released == other.released;
  }

  /// For each result, each input, each saved tensor and each node.
  std::vector<bool> given;
  std::vector<bool> wanted;
  std::vector<bool> overwritten;
  std::vector<bool> released;
};

}  // namespace

/// Takes the saved tensors and then the gradients that are given. Gives those that are wanted.
class GradientGraph::BackwardCall final : public detail::Invocation {
 public:
  BackwardCall(const GradientGraph& graph, const std::vector<Edge>& inputs, Demand demand,
               tensor_list tensors)
      : graph_(graph), inputs_(inputs), demand_(std::move(demand)), tensors_(std::move(tensors)) {}

  tensor_list take_results() { return std::move(results_); }

  TensorList tensors() const override { return tensors_; }
  bool fits(const detail::Circumstances& earlier) override {
    return static_cast<const Demand&>(earlier) == demand_;
  }
  void run_eagerly() override { results_ = differentiate(tensors_); }
  Traced run_traced(TensorList stand_ins) override {
    return {differentiate(stand_ins), std::make_shared<Demand>(demand_)};
  }
  void deliver(const detail::Circumstances& /*circumstances*/, tensor_list results) override {
    results_ = std::move(results);
  }
  std::string location() override { return {}; }
  /// The user can do nothing about a formula that reads a value.
  void warn(const std::string& /*message*/) override {}

 private:
  tensor_list differentiate(TensorList tensors) const {
    const bool creates_graph = GradMode::is_enabled();
    std::vector<Edge> gates(inputs_.size());
    std::vector<Edge> targets;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].function == nullptr) continue;
      const GraphNode::Output& like = output_of(inputs_[i]);
      gates[i] =
          autograd::make_node<Gate>(creates_graph ? std::vector{inputs_[i]} : std::vector<Edge>())
              ->add_output(like.sizes, like.dtype, like.device, like.layout);
      if (demand_.wanted[i]) targets.push_back(gates[i]);
    }
    const std::size_t saved_count = demand_.overwritten.size();
    const std::vector<Edge> results =
        graph_.rebuild(gates, tensors.slice(0, saved_count), demand_.overwritten, demand_.released);
    std::vector<Edge> roots;
    tensor_list gradients;
    for (std::size_t i = 0, next = saved_count; i < results.size(); ++i) {
      if (!demand_.given[i]) continue;
      const Tensor& gradient = tensors[next++];
      if (results[i].function == nullptr) continue;
      roots.push_back(results[i]);
      gradients.push_back(gradient);
    }
    return autograd::run_backward(std::move(roots), std::move(gradients), std::move(targets),
                                  creates_graph);
  }

  const GradientGraph& graph_;
  const std::vector<Edge>& inputs_;
  Demand demand_;
  tensor_list tensors_;
  tensor_list results_;
};

class GradientGraph::ReplayNode final : public GraphNode {
 public:
  ReplayNode(std::shared_ptr<GradientGraph> graph, std::vector<Edge> inputs, tensor_list tensors)
      : GraphNode(std::move(inputs)), graph_(std::move(graph)) {
    auto saved = std::make_shared<Saved>();
    for (const Tensor& tensor : tensors) saved->versions.push_back(tensor._version());
    saved->tensors = std::move(tensors);
    saved->released.resize(graph_->nodes_.size());
    saved_.set(std::move(saved));
  }

  std::string name() const override { return "CompiledFunctionBackward"; }

  tensor_list apply(tensor_list& gradients, const std::vector<bool>& wanted,
                    TakeSoFar /*take_so_far*/) override {
    const std::shared_ptr<Saved> saved = saved_.get();
    Demand demand;
    demand.wanted = wanted;
    demand.released = saved->released;
    tensor_list tensors = saved->tensors;
    for (std::size_t i = 0; i < tensors.size(); ++i)
      demand.overwritten.push_back(tensors[i]._version() != saved->versions[i]);
    for (const Tensor& gradient : gradients) {
      demand.given.push_back(gradient.defined());
      if (gradient.defined()) tensors.push_back(gradient);
    }

    last_run_.set(std::make_shared<std::vector<bool>>(graph_->nodes_between(demand.given, wanted)));

    BackwardCall call(*graph_, next_edges(), std::move(demand), std::move(tensors));
    if (GradMode::is_enabled() || graph_->has_custom_function_) {
      call.run_eagerly();
    } else {
      graph_->backward_passes_.call(call);
    }
    tensor_list found = call.take_results();
    tensor_list results(wanted.size());
    for (std::size_t i = 0, next = 0; i < wanted.size(); ++i) {
      if (wanted[i]) results[i] = std::move(found[next++]);
    }
    return results;
  }

  /// Frees what only the nodes that have run need, since another result may have its own pass.
  void release_saved() override {
    const std::shared_ptr<std::vector<bool>> has_run = last_run_.get();
    if (has_run == nullptr) return;
    const std::shared_ptr<Saved> before = saved_.get();
    const Tensor nothing = allocate_tensor({0}, kFloat, kCPU);
    auto after = std::make_shared<Saved>(
        Saved{tensor_list(before->tensors.size(), nothing), before->versions, before->released});
    for (std::size_t i = 0; i < has_run->size(); ++i) {
      after->released[i] = before->released[i] || (*has_run)[i];
      if (after->released[i]) continue;
      for (const auto& [tensor, edge] : graph_->nodes_[i].saved) {
        if (tensor) after->tensors[*tensor] = before->tensors[*tensor];
      }
    }
    saved_.set(std::move(after));
  }

 private:
  struct Saved {
    tensor_list tensors;
    std::vector<std::int64_t> versions;
    /// For each of the graph's nodes.
    std::vector<bool> released;
  };

  std::shared_ptr<GradientGraph> graph_;
  autograd::SharedSlot<Saved> saved_;
  /// The nodes that the latest pass ran.
  autograd::SharedSlot<std::vector<bool>> last_run_;
};

std::shared_ptr<GraphNode> GradientGraph::record(std::vector<Edge> inputs, tensor_list saved) {
  // A node without edges would be taken for a leaf.
  if (inputs.empty()) inputs.emplace_back();
  return autograd::make_node<ReplayNode>(shared_from_this(), std::move(inputs), std::move(saved));
}

}  // namespace rushlight::tracing
