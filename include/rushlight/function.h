#pragma once

// Differentiable operations with a backward pass of the user's own.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "rushlight/autograd.h"
#include "rushlight/export.h"

namespace rushlight {
namespace detail {

/// A forward pass that has been run without recording.
struct CustomForward {
  /// One for each argument; undefined for those that are not tensors. The same goes for `outputs`.
  autograd::tensor_list inputs;
  autograd::tensor_list outputs;
  autograd::tensor_list saved;
  /// The inputs that it changed in place, each of which must be among the outputs.
  autograd::tensor_list dirty;
  autograd::tensor_list non_differentiable;
  /// Whether the backward pass gets zeros, and not an undefined tensor, for an unused output.
  bool materialize_grads = true;
};

/// From a gradient for each output, and the saved tensors, gives a gradient for each input.
using CustomBackward = std::function<autograd::tensor_list(const autograd::tensor_list& gradients,
                                                           const autograd::tensor_list& saved)>;

/// Enters the forward pass in the graph, and returns the tensors that stand for its outputs.
RUSHLIGHT_API autograd::tensor_list record_custom(const std::string& name,
                                                  const CustomForward& forward,
                                                  CustomBackward backward);

/// For a binding's garbage collector, which must see the foreign objects that callbacks hold.
class CallbackVisitor {
 public:
  virtual ~CallbackVisitor() = default;
  virtual void visit(const autograd::Hook& hook) = 0;
  virtual void visit(const CustomBackward& backward) = 0;
};

/// Visits the callbacks that nothing but this handle keeps alive.
RUSHLIGHT_API void visit_owned_callbacks(const Tensor& tensor, CallbackVisitor& visitor);

/// A class's name as written in its source.
RUSHLIGHT_API std::string name_of(const std::type_info& type);

}  // namespace detail

namespace autograd {

/// What a custom function's forward pass leaves for its backward pass.
class AutogradContext {
 public:
  void save_for_backward(tensor_list tensors) { forward_.saved = std::move(tensors); }
  /// The backward pass throws before it starts if one of these has been changed in place.
  tensor_list get_saved_variables() const { return forward_.saved; }

  void mark_dirty(tensor_list inputs) { forward_.dirty = std::move(inputs); }
  void mark_non_differentiable(tensor_list outputs) {
    forward_.non_differentiable = std::move(outputs);
  }
  void set_materialize_grads(bool materialize) { forward_.materialize_grads = materialize; }
  /// `index` counts all the arguments after the context.
  bool needs_input_grad(std::size_t index) const { return needs_grad_.at(index); }

  std::map<std::string, Scalar> saved_data;

 private:
  template <class Derived>
  friend class Function;

  template <class Argument>
  void add_argument(const Argument& argument) {
    static_assert(!std::is_same_v<Argument, tensor_list>,
                  "pass each tensor as an argument of its own");
    Tensor& input = forward_.inputs.emplace_back();
    if constexpr (std::is_same_v<Argument, Tensor>) input = argument;
    needs_grad_.push_back(input.defined() && input.requires_grad());
  }

  detail::CustomForward forward_;
  std::vector<bool> needs_grad_;
};

/// Derive from this, give the class these two members, and call it through `apply`:
///
///     static Tensor forward(AutogradContext* context, const Tensor& x, double factor);
///     static tensor_list backward(AutogradContext* context, tensor_list gradients);
///
/// `forward` may also return a `tensor_list`. `backward` returns a gradient for each argument,
/// undefined where there is none.
template <class Derived>
class Function {
 public:
  template <class... Arguments>
  static auto apply(const Arguments&... arguments) {
    using Result = decltype(Derived::forward(nullptr, arguments...));
    AutogradContext context;
    (context.add_argument(arguments), ...);
    {
      const NoGradGuard unrecorded;
      context.forward_.outputs = tensor_list{Derived::forward(&context, arguments...)};
    }
    // The graph keeps the context, which therefore must keep no tensor.
    const detail::CustomForward forward = std::exchange(context.forward_, {});
    tensor_list outputs =
        detail::record_custom(detail::name_of(typeid(Derived)) + "Backward", forward,
                              [context](const tensor_list& gradients, const tensor_list& saved) {
                                AutogradContext restored = context;
                                restored.save_for_backward(saved);
                                return Derived::backward(&restored, gradients);
                              });
    if constexpr (std::is_same_v<Result, tensor_list>) {
      return outputs;
    } else {
      return outputs.front();
    }
  }

 private:
  friend Derived;
  Function() = default;
};

}  // namespace autograd
}  // namespace rushlight
