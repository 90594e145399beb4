#pragma once

// Reading and changing the edge through which a tensor's gradient flows.

#include <memory>

#include "autograd/graph.h"
#include "core/tensor_impl.h"

namespace rushlight::autograd {

inline bool is_differentiable(ScalarType dtype) { return kind_of(dtype) >= NumberKind::Floating; }

/// Null if the tensor has never taken part in the graph.
inline TensorState* state_if_any(const Tensor& tensor) {
  return TensorImpl::of(tensor).autograd_state.get();
}
const std::shared_ptr<TensorState>& state_of(const Tensor& tensor);

/// The tensor's `grad`, or null, unseen by a trace.
inline std::shared_ptr<Tensor> stored_grad(const Tensor& tensor) {
  const TensorState* state = state_if_any(tensor);
  return state != nullptr ? state->grad.get() : nullptr;
}

/// Null if the tensor needs no gradient. A view's edge is made anew if its base has been written.
Edge edge_of(const Tensor& tensor);

/// Makes the tensor the result of the operation that `edge` leads to.
void set_history(const Tensor& tensor, Edge edge);
/// Makes the tensor a leaf that collects its gradient, keeping the hooks of one that it was.
void make_leaf(const Tensor& tensor);

/// Throws if an in-place write to the tensor could not be differentiated.
void check_overwritable(const Tensor& tensor);
/// `set_history` after an in-place write, which for a view also changes part of its base.
void rewrite_history(const Tensor& tensor, Edge edge);

/// A tensor that a backward pass will need. It keeps the memory and the edge but not the tensor
/// itself, which could form a cycle with the node that keeps this.
class SavedTensor {
 public:
  SavedTensor() = default;
  /// An input, with the edge that it has now.
  SavedTensor(const Tensor& tensor, Edge edge);
  /// An output of the node that keeps this.
  SavedTensor(const Tensor& tensor, std::uint32_t output);

  bool is_intact() const {
    return packed_ != nullptr ? packed_->unpack().is_intact : values_._version() == version_;
  }

  /// Undefined if nothing was saved, or if a packer has taken them.
  const Tensor& values() const { return values_; }
  bool is_packed() const { return packed_ != nullptr; }
  /// That of an input.
  const Edge& edge() const { return edge_; }
  /// The same input or output of a copy of its node. It has been written as often as this one, and
  /// `writes` times more.
  SavedTensor with(const Tensor& values, Edge edge, std::int64_t writes = 0) const;

  /// Throws if the memory has been written since. The result can be differentiated if
  /// `with_history`.
  Tensor unpack(GraphNode& keeper, bool with_history) const;

 private:
  /// Undefined if a packer has taken them.
  Tensor values_;
  std::shared_ptr<detail::PackedTensor> packed_;
  std::int64_t version_ = 0;
  Edge edge_;
  bool is_output_ = false;
};

/// Whether the calling thread's saved tensors go to a packer.
bool has_packer();

[[noreturn]] void throw_already_released(const Node& node);

}  // namespace rushlight::autograd
