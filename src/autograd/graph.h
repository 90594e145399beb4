#pragma once

// The graph's nodes, and what ties a tensor to them.

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "autograd/guarded.h"
#include "autograd/hook_list.h"
#include "core/fork_delay.h"
#include "core/function_ref.h"
#include "core/small_vector.h"
#include "rushlight/autograd.h"
#include "rushlight/graph_hooks.h"

namespace rushlight::autograd {

class SavedTensor;
struct TensorState;

class GraphNode : public Node {
 public:
  /// One output of the recorded operation; its gradient must have the same shape, dtype and device.
  struct Output {
    DimVector sizes;
    ScalarType dtype;
    Device device;
    /// The gradient of a sparse output may be strided, or sparse.
    Layout layout;
    HookList<Hook> hooks;
    /// These wait until the gradient has been added to `grad()`, and cannot replace it.
    HookList<Hook> hooks_after_collection;
    /// The tensor whose `grad()` collects this gradient: a leaf, or one that retains it.
    Guarded<std::weak_ptr<TensorState>> collector;
    /// The `StreamId` that was current on its device.
    std::uint8_t stream = 0;

    Tensor zeros() const;
  };

  /// Hands over what has come along other edges to where this next edge leads, if nothing else
  /// uses that tensor, and otherwise an undefined one. The edge's gradient must then include it.
  using TakeSoFar = FunctionRef<Tensor(std::size_t edge)>;

  explicit GraphNode(std::vector<Edge> next_edges);

  /// Turns a gradient for each output, of which at least one is defined, into one for each next
  /// edge. Those not `wanted` may be left undefined, as may those that are zero. They may also be
  /// broadcast, or of a wider dtype: the engine brings each to the form that its edge needs.
  virtual tensor_list apply(tensor_list& gradients, const std::vector<bool>& wanted,
                            TakeSoFar take_so_far) = 0;
  /// Frees the tensors that `apply` needs, after which it throws.
  virtual void release_saved() {}

  /// Gives the tensor that a copy of a node keeps in the place of one that the node does.
  using Resave = FunctionRef<SavedTensor(const SavedTensor&)>;
  /// A node that does the same, with other edges and as yet no outputs. Null if there can be none.
  virtual std::shared_ptr<GraphNode> copy(std::vector<Edge> next_edges, Resave resave) const;

  Edge add_output(IntArrayRef sizes, ScalarType dtype, Device device, Layout layout = kStrided);
  Edge add_output(const Tensor& like) {
    return add_output(like.sizes(), like.dtype(), like.device(), like.layout());
  }
  std::vector<Output>& outputs() { return outputs_; }

  /// Those that run before `apply`, and those that run after it.
  HookList<detail::NodeHook>& hooks(bool after) { return hooks_[after ? 1 : 0]; }

  /// Later operations have higher numbers.
  std::uint64_t sequence_number() const { return sequence_number_; }
  /// No node has this number or a higher one yet.
  static std::uint64_t next_sequence_number();

 private:
  friend void delete_node(GraphNode* node) noexcept;

  /// Links the nodes that wait to be deleted.
  GraphNode* next_doomed_ = nullptr;
  std::vector<Output> outputs_;
  HookList<detail::NodeHook> hooks_[2];
  std::uint64_t sequence_number_;
};

inline GraphNode& node_of(const Edge& edge) { return static_cast<GraphNode&>(*edge.function); }
inline GraphNode::Output& output_of(const Edge& edge) {
  return node_of(edge).outputs()[edge.input_nr];
}

/// Deletes a node, and those that this frees, in a loop: recursion would overflow the stack.
void delete_node(GraphNode* node) noexcept;

template <class Type, class... Arguments>
std::shared_ptr<Type> make_node(Arguments&&... arguments) {
  return std::shared_ptr<Type>(new Type(std::forward<Arguments>(arguments)...), delete_node);
}

/// What a tensor that takes part in the graph has beside its elements.
struct TensorState {
  /// Where its gradient goes. A leaf's edge leads to a node with no next edge.
  Edge edge;
  bool is_leaf = false;
  /// Whether `grad` is collected: for a leaf, or after `retain_grad`.
  bool collects = false;
  /// Counts the changes of `edge`, so that views notice them.
  std::uint64_t epoch = 0;
  /// For a view, its base's epoch when `edge` was made.
  std::uint64_t base_epoch = 0;
  /// For an output of a custom function that shares memory with an input, its version then. After
  /// a write to either, no gradient that the function gives would be right.
  std::optional<std::int64_t> frozen_version;

  SharedSlot<Tensor> grad;
  /// The strides that `grad` is made with: the tensor's own, so that the two are read together.
  Guarded<DimVector> grad_strides;
  /// Held while adding to `grad`, by backward passes alone.
  FreedByForks accumulation;
};

}  // namespace rushlight::autograd
