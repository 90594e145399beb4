// The members of `Tensor` that concern gradients.

#include "autograd/custom.h"
#include "autograd/derivative.h"
#include "autograd/history.h"
#include "core/changing.h"
#include "core/fail.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "core/trace_hook.h"
#include "rushlight/binding.h"

namespace rushlight {
namespace {

using autograd::state_if_any;
using autograd::state_of;

void check_differentiable(ScalarType dtype) {
  if (!autograd::is_differentiable(dtype)) {
    fail<DTypeError>(
        "the tensor is {}; only floating point and complex dtypes can require gradients", dtype);
  }
}

autograd::Edge required_edge(const Tensor& tensor) {
  if (!tensor.requires_grad()) fail("the tensor doesn't require gradient; expected one that does");
  return autograd::edge_of(tensor);
}

detail::RemoveHook append_hook(const Tensor& tensor, autograd::Hook hook, bool follows_collection,
                               unsigned number) {
  const detail::ErrorContext context("register_hook");
  if (!hook) fail("the hook is empty; expected a function");
  obstruct_trace("registers a hook for a gradient");
  const autograd::Edge edge = required_edge(tensor);
  autograd::GraphNode::Output& output = output_of(edge);
  return (follows_collection ? output.hooks_after_collection : output.hooks)
      .add(std::move(hook), number);
}

}  // namespace

bool Tensor::requires_grad() const { return autograd::needs_grad(*this); }

bool Tensor::is_leaf() const {
  return !requires_grad() ||
         (!TensorImpl::of(*this).inherits_grad() && state_if_any(*this)->is_leaf);
}

const Tensor& Tensor::requires_grad_(bool requires_grad) const {
  const detail::ErrorContext context("requires_grad_");
  note_use(*this);
  if (requires_grad == this->requires_grad()) return *this;
  const Changing changing(*this, detail::Change::History);
  if (requires_grad == this->requires_grad()) return *this;
  if (requires_grad) {
    check_differentiable(dtype());
    autograd::make_leaf(*this);
  } else if (is_leaf()) {
    // A graph that was recorded before no longer adds to its gradient.
    output_of(state_of(*this)->edge).collector.set({});
    state_of(*this)->collects = false;
    TensorImpl::of(*this).requires_grad = false;
  } else {
    fail(
        "the tensor has a grad_fn, and you can only change requires_grad flags of leaf variables; "
        "use detach()");
  }
  return *this;
}

const autograd::Node* Tensor::grad_fn() const {
  return is_leaf() ? nullptr : autograd::edge_of(*this).function.get();
}

Tensor Tensor::grad() const {
  if (TraceHook* hook = trace_hook()) hook->touches_grad(*this);
  const std::shared_ptr<Tensor> gradient = autograd::stored_grad(*this);
  return gradient != nullptr ? *gradient : Tensor();
}

void Tensor::set_grad(const Tensor& gradient) const {
  const detail::ErrorContext context("grad");
  if (gradient.defined()) {
    if (is_same(gradient)) fail("the gradient is the tensor itself; expected another one");
    if (gradient.sizes() != sizes() || gradient.dtype() != dtype() ||
        gradient.device() != device()) {
      fail("the gradient is {} of shape {} on {}; expected {} of shape {} on {}", gradient.dtype(),
           gradient.sizes(), gradient.device(), dtype(), sizes(), device());
    }
  }
  note_use(gradient);
  if (TraceHook* hook = trace_hook()) hook->touches_grad(*this);
  state_of(*this)->grad.set(gradient.defined() ? std::make_shared<Tensor>(gradient) : nullptr);
}

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph, bool create_graph,
                      const std::vector<Tensor>& inputs) const {
  autograd::backward({*this}, {gradient}, retain_graph, create_graph, inputs);
}

void Tensor::retain_grad() const {
  const detail::ErrorContext context("retain_grad");
  if (!is_leaf()) obstruct_trace("retains a gradient");
  const Changing changing(*this, detail::Change::History);
  const autograd::Edge edge = required_edge(*this);
  state_of(*this)->collects = true;
  output_of(edge).collector.set(state_of(*this));
}

bool Tensor::retains_grad() const {
  return !is_leaf() && state_if_any(*this) != nullptr && state_if_any(*this)->collects;
}

unsigned Tensor::register_hook(const autograd::Hook& hook) const {
  // Those of a binding have the number zero.
  static std::atomic<unsigned> count = 0;
  const unsigned number = ++count;
  append_hook(*this, hook, /*follows_collection=*/false, number);
  return number;
}

detail::RemoveHook detail::add_gradient_hook(const Tensor& tensor, autograd::Hook hook,
                                             bool follows_collection) {
  return append_hook(tensor, std::move(hook), follows_collection, 0);
}

void Tensor::remove_hook(unsigned number) const {
  const detail::ErrorContext context("remove_hook");
  for (const auto& entry : output_of(required_edge(*this)).hooks.entries()) {
    if (number != 0 && entry->number == number && entry->remove()) return;
  }
  fail<IndexError>("the tensor has no hook {}; expected a number that register_hook gave", number);
}

const Tensor& Tensor::detach_() const {
  note_use(*this);
  if (is_leaf()) return requires_grad_(false);
  const Changing changing(*this, detail::Change::History);
  TensorImpl& impl = TensorImpl::of(*this);
  impl.forget_base();
  impl.requires_grad = false;
  // The count goes on, or a view could take the tensor's next history for the one that it saw.
  const std::uint64_t epoch = state_of(*this)->epoch;
  impl.autograd_state.reset();
  state_of(*this)->epoch = epoch;
  return *this;
}

Tensor Tensor::data() const {
  Tensor unwatched = alias(*this);
  TensorImpl::of(unwatched).counts_writes = false;
  TensorImpl::of(unwatched).storage()->note_unwatched_alias();
  return unwatched;
}

void Tensor::set_data(const Tensor& data) const {
  const detail::ErrorContext context("data");
  note_use(*this);
  const Changing changing(*this, detail::Change::Form);
  if (data.layout() != layout()) detail::throw_wrong_layout(data.layout(), layout());
  const bool changes_form =
      data.sizes() != sizes() || data.dtype() != dtype() || data.device() != device();
  if (requires_grad()) check_differentiable(data.dtype());
  if (!is_leaf() && changes_form) {
    fail(
        "the data is {} of shape {} on {}; expected {} of shape {} on {}, as the tensor has a "
        "grad_fn",
        data.dtype(), data.sizes(), data.device(), dtype(), sizes(), device());
  }
  // A view keeps the history that it has from its base, though no longer its memory.
  if (!is_leaf()) autograd::edge_of(*this);
  TensorImpl::of(*this).take_elements_of(alias(data));
  if (!requires_grad() || !is_leaf()) return;
  if (changes_form) autograd::make_leaf(*this);
  if (layout() == kStrided) state_of(*this)->grad_strides.set(strides_like(*this));
}

void detail::visit_owned_callbacks(const Tensor& tensor, CallbackVisitor& visitor) {
  const std::shared_ptr<autograd::TensorState>& state = TensorImpl::of(tensor).autograd_state;
  if (use_count(tensor) != 1 || state.use_count() != 1 || state->edge.function.use_count() != 1)
    return;
  autograd::GraphNode& node = node_of(state->edge);
  for (const autograd::GraphNode::Output& output : node.outputs()) {
    for (const auto* list : {&output.hooks, &output.hooks_after_collection}) {
      // The copies here count as one owner more.
      for (const auto& entry : list->entries()) {
        const std::shared_ptr<const autograd::Hook> hook = entry->function();
        if (entry.use_count() == 2 && hook.use_count() == 2) visitor.visit(*hook);
      }
    }
  }
  if (const auto* custom = dynamic_cast<const autograd::CustomNode*>(&node))
    visitor.visit(custom->backward());
}

}  // namespace rushlight
