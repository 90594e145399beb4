#pragma once

// The graph's nodes, and what ties a tensor to them.

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "core/function_ref.h"
#include "core/small_vector.h"
#include "rushlight/autograd.h"
#include "rushlight/graph_hooks.h"

namespace rushlight::autograd {

class SavedTensor;
struct TensorState;

/// A hook is removed by emptying it.
struct NumberedHook {
  unsigned number;
  std::shared_ptr<Hook> hook;
  /// Whether it waits until the gradient has been added to `grad()`, and then cannot replace it.
  bool follows_collection;
};

class GraphNode : public Node {
 public:
  /// One output of the recorded operation; its gradient must have the same shape, dtype and device.
  struct Output {
    DimVector sizes;
    ScalarType dtype;
    Device device;
    /// The gradient of a sparse output may be strided, or sparse.
    Layout layout;
    std::vector<NumberedHook> hooks;
    /// The tensor whose `grad()` collects this gradient: a leaf, or one that retains it.
    std::weak_ptr<TensorState> collector;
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
  using Hooks = std::vector<std::shared_ptr<detail::NodeHook>>;
  Hooks& hooks(bool after) { return hooks_[after ? 1 : 0]; }

  /// Later operations have higher numbers.
  std::uint64_t sequence_number() const { return sequence_number_; }
  /// No node has this number or a higher one yet.
  static std::uint64_t next_sequence_number();

 private:
  friend void delete_node(GraphNode* node) noexcept;

  /// Links the nodes that wait to be deleted.
  GraphNode* next_doomed_ = nullptr;
  std::vector<Output> outputs_;
  Hooks hooks_[2];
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

/// A value that one thread may replace or drop while another still uses it. Only a pointer is
/// copied under the lock, since copying or destroying a tensor may wait for an interpreter.
template <class T>
class SharedSlot {
 public:
  SharedSlot() = default;
  explicit SharedSlot(std::shared_ptr<T> value) : value_(std::move(value)) {}

  /// Null if it is empty.
  std::shared_ptr<T> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }
  void set(std::shared_ptr<T> value) {
    const std::lock_guard lock(mutex_);
    value_.swap(value);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<T> value_;
};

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
  DimVector grad_strides;
  /// Held while adding to `grad`, by backward passes alone.
  std::mutex accumulation;
};

}  // namespace rushlight::autograd
