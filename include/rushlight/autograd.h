#pragma once

// Reverse-mode differentiation. For a real loss L and a complex z = x + iy, the gradient is
// dL/dx + i dL/dy, as in PyTorch: the direction in which L grows fastest.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Whether the calling thread's operators record what `backward` needs. On at first.
struct RUSHLIGHT_API GradMode {
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

/// Sets the grad mode for its lifetime.
class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) : previous_(GradMode::is_enabled()) {
    GradMode::set_enabled(enabled);
  }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { GradMode::set_enabled(previous_); }

 private:
  bool previous_;
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

/// Without gradients nothing is left to save, so unlike PyTorch's this restricts no tensor.
struct InferenceMode : AutoGradMode {
  explicit InferenceMode(bool enabled = true) : AutoGradMode(!enabled) {}
};

namespace autograd {

using tensor_list = std::vector<Tensor>;
using variable_list = tensor_list;

/// Where a gradient goes: to one output of the operation that a node stands for.
struct Edge {
  /// Null if no gradient is wanted.
  std::shared_ptr<Node> function;
  std::uint32_t input_nr = 0;
};

/// One recorded operation. Only the library makes these; see function.h for operations of your own.
class RUSHLIGHT_API Node : public std::enable_shared_from_this<Node> {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  /// For instance "SinhBackward0".
  virtual std::string name() const = 0;
  /// One for each of the operation's differentiable inputs.
  const std::vector<Edge>& next_edges() const { return next_edges_; }

 private:
  friend class GraphNode;

  explicit Node(std::vector<Edge> next_edges) : next_edges_(std::move(next_edges)) {}

  std::vector<Edge> next_edges_;
};

/// Is given a tensor's gradient once it is complete, and may return another to use instead.
class Hook : public std::function<Tensor(const Tensor&)> {
 public:
  Hook() = default;

  template <class Function>
    requires std::is_same_v<std::invoke_result_t<Function&, const Tensor&>, Tensor> &&
             (!std::is_same_v<Function, Hook>)
  Hook(Function replace) : function(std::move(replace)) {}

  template <class Function>
    requires std::is_void_v<std::invoke_result_t<Function&, const Tensor&>>
  Hook(Function observe)
      : function([observe = std::move(observe)](const Tensor& gradient) mutable {
          observe(gradient);
          return Tensor();
        }) {}
};

/// Adds the gradient of `tensors` to the `grad()` of each leaf, or of `inputs` if any are given.
///
/// `grad_tensors` has the gradient with respect to each of `tensors`; for a real tensor of one
/// element it may be undefined or left out. Saved tensors are freed unless `retain_graph`, which
/// defaults to `create_graph`: whether the gradients can be differentiated in turn.
RUSHLIGHT_API void backward(const tensor_list& tensors, const tensor_list& grad_tensors = {},
                            std::optional<bool> retain_graph = std::nullopt,
                            bool create_graph = false, const tensor_list& inputs = {});

/// Returns the gradients with respect to `inputs` and changes no tensor's `grad()`. That of an
/// input on which no output depends is undefined if `allow_unused`, and otherwise an error.
RUSHLIGHT_API tensor_list grad(const tensor_list& outputs, const tensor_list& inputs,
                               const tensor_list& grad_outputs = {},
                               std::optional<bool> retain_graph = std::nullopt,
                               bool create_graph = false, bool allow_unused = false);

}  // namespace autograd
}  // namespace rushlight
